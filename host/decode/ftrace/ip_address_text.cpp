#include "host/decode/ftrace/memory_text.hpp"

namespace sonde {
namespace {

// How "%pI" or "%pi", and the letters after its 4, 6 or S, ask for an address.
struct IpStyle {
  bool has(char letter) const { return letters.find(letter) != std::string_view::npos; }

  bool contiguous = false;
  std::string_view letters{};
};

void put_ipv4(TextBuffer& out, IpStyle style, ByteView address, std::endian kernel_order) {
  const bool reversed = style.has('l') || (style.has('h') && kernel_order == std::endian::little);
  for (std::size_t i = 0; i < 4; ++i) {
    if (i != 0) out.put('.');
    put_integer(out, {.precision = style.contiguous ? 3 : 1}, address[reversed ? 3 - i : i]);
  }
}

// RFC 5952, with a dotted end for IPv4-mapped and ISATAP addresses.
void put_short_ipv6(TextBuffer& out, ByteView address) {
  std::array<std::uint16_t, 8> groups{};
  for (std::size_t i = 0; i < 8; ++i) groups[i] = load<std::uint16_t>(&address[2 * i], std::endian::big);
  const bool mapped = groups[5] == 0xffff && std::count(groups.begin(), groups.begin() + 5, 0) == 5;
  const bool isatap = (groups[4] & ~0x200) == 0 && groups[5] == 0x5efe;
  const std::size_t count = mapped || isatap ? 6 : 8;

  std::size_t gap_end = 0;
  std::size_t gap_size = 0;
  for (std::size_t i = 0, zeros = 0; i < count; ++i) {
    zeros = groups[i] == 0 ? zeros + 1 : 0;
    if (zeros < 2 || zeros <= gap_size) continue;
    gap_end = i + 1;
    gap_size = zeros;
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (i + 1 == gap_end) out.put("::");
    if (i < gap_end && i + gap_size >= gap_end) continue;
    if (i != 0 && i != gap_end) out.put(':');
    put_hex(out, groups[i]);
  }
  if (count == 8) return;
  out.put(':');
  put_ipv4(out, {}, address.subspan(12), std::endian::big);
}

void put_ipv6(TextBuffer& out, IpStyle style, ByteView address) {
  if (!style.contiguous && style.has('c')) return put_short_ipv6(out, address);
  for (std::size_t i = 0; i < 16; i += 2) {
    if (i != 0 && !style.contiguous) out.put(':');
    put_hex_bytes(out, address.subspan(i, 2), "");
  }
}

// A struct sockaddr_in or sockaddr_in6. Only its family and scope are in the kernel's byte order.
bool put_socket_address(TextBuffer& out, IpStyle style, const TargetReader& memory) {
  constexpr std::uint64_t inet = 2;
  constexpr std::uint64_t inet6 = 10;
  const auto bytes = memory.bytes();
  const auto family = memory.unsigned_at(0, 2);
  if (!family || (family == inet && bytes.size() < 8) || (family == inet6 && bytes.size() < 28)) return false;
  const auto put_part = [&](char letter, char mark, std::uint64_t value) {
    if (!style.has(letter)) return;
    out.put(mark);
    put_decimal(out, value);
  };
  if (family == inet) {
    put_ipv4(out, style, bytes.subspan(4), memory.abi().byte_order);
    put_part('p', ':', load<std::uint16_t>(&bytes[2], std::endian::big));
  } else if (family == inet6) {
    const bool brackets = style.has('p') || style.has('f') || style.has('s');
    if (brackets) out.put('[');
    put_ipv6(out, style, bytes.subspan(8));
    if (brackets) out.put(']');
    put_part('p', ':', load<std::uint16_t>(&bytes[2], std::endian::big));
    put_part('f', '/', load<std::uint32_t>(&bytes[4], std::endian::big) & 0x0fffffff);
    put_part('s', '%', load<std::uint32_t>(&bytes[24], memory.abi().byte_order));
  } else {
    out.put("(einval)");
  }
  return true;
}

}  // namespace

bool put_ip_address(TextBuffer& out, std::string_view extension, const TargetReader& memory) {
  const auto version = extension.substr(1, 1);
  const IpStyle style{extension.front() == 'i', extension.substr(1 + version.size())};
  if (version == "S") return put_socket_address(out, style, memory);
  if (version == "4") {
    if (memory.bytes().size() < 4) return false;
    put_ipv4(out, style, memory.bytes(), memory.abi().byte_order);
  } else if (version == "6") {
    if (memory.bytes().size() < 16) return false;
    put_ipv6(out, style, memory.bytes());
  } else {
    out.put(style.contiguous ? "(%pi?)" : "(%pI?)");
  }
  return true;
}

}  // namespace sonde
