#include "host/decode/ftrace/pointer_text.hpp"

#include <cstring>

namespace sonde {
namespace {

// The kernel's own error numbers, from 512 on (include/linux/errno.h).
constexpr std::array<const char*, 20> internal_errors{
    "ERESTARTSYS",  "ERESTARTNOINTR", "ERESTARTNOHAND", "ENOIOCTLCMD",     "ERESTART_RESTARTBLOCK",
    "EPROBE_DEFER", "EOPENSTALE",     "ENOPARAM",       nullptr,           "EBADHANDLE",
    "ENOTSYNC",     "EBADCOOKIE",     "ENOTSUPP",       "ETOOSMALL",       "ESERVERFAULT",
    "EBADTYPE",     "EJUKEBOX",       "EIOCBQUEUED",    "ERECALLCONFLICT", nullptr};

// The error that ERR_PTR() packed into `address`, or 0.
std::size_t error_in(std::uint64_t address, TargetAbi abi) {
  const auto value = sign_extend(address, abi.word_bytes());
  return value < 0 && value >= -4095 ? static_cast<std::size_t>(-value) : 0;
}

void put_error_name(TextBuffer& out, std::size_t error) {
  const char* name = error >= 512 && error - 512 < internal_errors.size() ? internal_errors[error - 512]
                                                                          : ::strerrorname_np(static_cast<int>(error));
  out.put('-');
  if (name == nullptr) return put_decimal(out, error);
  out.put(name);
}

void put_prefixed_hex(TextBuffer& out, std::uint64_t value, int least_digits = 1) {
  out.put("0x");
  put_hex(out, value, least_digits);
}

// A return address is looked up one byte back, since a call may be its function's last instruction.
void put_symbol(PrintJob& job, std::uint64_t address, WithOffset with_offset, std::uint64_t look_back = 0) {
  const auto symbol = job.kernel.symbols.find(TargetAddress{address - look_back});
  if (!symbol) return put_prefixed_hex(job.out, address);
  job.out.put(symbol->name);
  if (with_offset == WithOffset::yes) {
    job.out.put('+');
    put_prefixed_hex(job.out, address - value_of(symbol->start));
    job.out.put('/');
    symbol->size ? put_prefixed_hex(job.out, *symbol->size) : job.put_unknown("size");
  }
  if (symbol->module.empty() || symbol->module == "bpf") return;  // Only /proc/kallsyms calls that a module.
  job.out.put(" [");
  job.out.put(symbol->module);
  job.out.put(']');
}

// The kernel does not follow a pointer that is plainly bad. False for any other.
bool put_bad_pointer(PrintJob& job, const Conversion& conversion, std::uint64_t address) {
  if (address != 0 && address >= job.kernel.page_size && error_in(address, job.kernel.abi) == 0) return false;
  const auto start = job.out.size();
  job.out.put(address == 0 ? "(null)" : "(efault)");
  fit_text(job.out, start, conversion);
  return true;
}

void put_unknown_at(PrintJob& job, std::string_view what, std::uint64_t address) {
  job.out.put("<unknown:");
  job.out.put(what);
  job.out.put('@');
  put_prefixed_hex(job.out, address);
  job.out.put('>');
}

// f and F are older spellings of s and S; "fw" came later, for firmware nodes.
bool names_symbol(std::string_view extension) {
  return extension.find_first_of("sSfFB") == 0 && !extension.starts_with("fw");
}

// The bits of an array of the kernel's longs.
class Bitmap {
 public:
  Bitmap(ByteView memory, TargetAbi abi)
      : memory_{memory}, flip_{abi.byte_order == std::endian::big ? abi.word_bytes() - 1 : 0} {}

  bool holds(std::size_t bit_count) const { return bit_count == 0 || ((bit_count - 1) / 8 | flip_) < memory_.size(); }
  bool operator[](std::size_t bit) const { return (memory_[bit / 8 ^ flip_] >> bit % 8 & 1) != 0; }

 private:
  ByteView memory_;
  std::size_t flip_;
};

void put_bit_ranges(PrintJob& job, ByteView memory, std::size_t bit_count) {
  const Bitmap bits{memory, job.kernel.abi};
  if (!bits.holds(bit_count)) return job.put_damaged();
  std::string_view separator;
  for (std::size_t bit = 0; bit < bit_count; ++bit) {
    if (!bits[bit]) continue;
    job.out.put(separator);
    separator = ",";
    const auto first = bit;
    while (bit + 1 < bit_count && bits[bit + 1]) ++bit;
    put_decimal(job.out, first);
    if (bit == first) continue;
    job.out.put('-');
    put_decimal(job.out, bit);
  }
}

void put_mac(TextBuffer& out, std::string_view extension, ByteView address) {
  const auto variant = extension.substr(1, 1);
  for (std::size_t i = 0; i < 6; ++i) {
    if (i != 0 && extension.front() == 'M') out.put(variant == "F" ? '-' : ':');
    put_hex(out, address[variant == "R" ? 5 - i : i], 2);
  }
}

void put_uuid(TextBuffer& out, std::string_view variant, ByteView uuid) {
  constexpr std::array<std::uint8_t, 8> little_endian_order{3, 2, 1, 0, 5, 4, 7, 6};
  const Conversion byte{.base = 16, .upper_case = variant == "B" || variant == "L", .precision = 2};
  for (std::size_t i = 0; i < 16; ++i) {
    if (i >= 4 && i <= 10 && i % 2 == 0) out.put('-');
    put_integer(out, byte, uuid[i < 8 && (variant == "l" || variant == "L") ? little_endian_order[i] : i]);
  }
}

// Each letter of "%pE" turns on a class of escapes (Documentation/core-api/printk-formats.rst).
void put_escaped(TextBuffer& out, std::string_view letters, ByteView bytes) {
  letters = letters.substr(0, letters.find_first_not_of("achnops"));
  if (letters.empty()) letters = "ap";
  const auto has = [letters](std::string_view any) { return letters.find_first_of(any) != std::string_view::npos; };
  constexpr std::string_view named{"\n\r\t\v\f\\\a\x1b\"\0", 10};
  constexpr std::string_view names = "nrtvf\\ae\"0";
  for (const auto byte : bytes) {
    const auto index = named.find(static_cast<char>(byte));
    const bool by_name = index != std::string_view::npos && has(index < 5 ? "as" : index < 9 ? "ac" : "an");
    const bool printable = (byte >= ' ' && byte <= '~') || byte >= 0xa0;  // The kernel's ctype is Latin-1.
    if ((printable && has("p")) || (!by_name && !has("aoh"))) {
      out.put(static_cast<char>(byte));
      continue;
    }
    out.put('\\');
    if (by_name) {
      out.put(names[index]);
    } else if (has("ao")) {
      put_integer(out, {.base = 8, .precision = 3}, byte);
    } else {
      out.put('x');
      put_hex(out, byte, 2);
    }
  }
}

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

bool prints_address(std::string_view extension) {
  return names_symbol(extension) || extension.find_first_of("RrhbMmIiEUVN4adtCDgGOfAuk") != 0;
}

void put_address(PrintJob& job, const Conversion& conversion, std::uint64_t address) {
  const auto extension = conversion.extension;
  const auto word_bytes = job.kernel.abi.word_bytes();
  const auto start = job.out.size();
  address &= UINT64_MAX >> (64 - 8 * word_bytes);
  if (names_symbol(extension)) {
    const bool bare = extension.front() == 's' || extension.front() == 'f';
    put_symbol(job, address, bare ? WithOffset::no : WithOffset::yes, extension.front() == 'B' ? 1 : 0);
    fit_text(job.out, start, conversion);
  } else if (extension.starts_with('e') && error_in(address, job.kernel.abi) != 0) {
    put_error_name(job.out, error_in(address, job.kernel.abi));
    fit_text(job.out, start, conversion);
  } else if (prints_address(extension)) {
    Conversion number = conversion;
    number.base = 16;
    number.size = static_cast<std::uint8_t>(word_bytes);
    number.zero_pad = number.zero_pad || number.width < 0;
    if (number.width < 0) number.width = 2 * number.size;
    put_integer(job.out, number, address);
  } else if (extension == "ks" || extension == "us") {
    put_string_at(job, conversion, address);
  } else if (!put_bad_pointer(job, conversion, address)) {
    put_unknown_at(job, "memory", address);
  }
}

void put_string_at(PrintJob& job, const Conversion& conversion, std::uint64_t address) {
  if (const auto* text = job.kernel.strings.find(TargetAddress{address})) {
    const auto start = job.out.size();
    job.out.put(*text);
    fit_text(job.out, start, conversion);
  } else if (!put_bad_pointer(job, conversion, address)) {
    put_unknown_at(job, "string", address);
  }
}

void put_code_address(PrintJob& job, std::uint64_t address, WithOffset with_offset) {
  if (address == 0) return job.out.put('0');
  const auto symbol = job.kernel.symbols.find(TargetAddress{address});
  if (symbol && symbol->start == TargetAddress{address} && symbol->name.ends_with("kretprobe_trampoline")) {
    job.out.put("[unknown/kretprobe'd]");
  } else if (with_offset == WithOffset::yes) {
    put_symbol(job, address, with_offset);
  } else if (symbol) {
    job.out.put(symbol->name);
  } else {
    put_prefixed_hex(job.out, address, 8);
  }
}

bool can_print_memory(std::string_view extension) { return extension.find_first_of("hbEaMmIiU") == 0; }

void put_memory(PrintJob& job, const Conversion& conversion, ByteView memory) {
  const auto extension = conversion.extension;
  const auto variant = extension.substr(1, 1);
  const auto start = job.out.size();
  // For the first three, the width is the length of the data.
  const auto length = static_cast<std::size_t>(conversion.width < 0 ? 1 : conversion.width);
  switch (extension.front()) {
    case 'b':
      return (variant == "l" ? put_bit_ranges : put_bitmap)(job, memory, conversion.width < 0 ? 0 : length);
    case 'h': {
      const auto shown = std::min<std::size_t>(length, 64);
      if (shown > memory.size()) return job.put_damaged();
      const auto* separator = variant == "C" ? ":" : variant == "D" ? "-" : variant == "N" ? "" : " ";
      return put_hex_bytes(job.out, memory.first(shown), separator);
    }
    case 'E':
      if (length > memory.size()) return job.put_damaged();
      return put_escaped(job.out, extension.substr(1), memory.first(length));
    case 'a': {
      const auto address = TargetReader{memory, job.kernel.abi}.unsigned_at(0, conversion.size);
      if (!address) return job.put_damaged();
      job.out.put("0x");
      return put_hex(job.out, *address, 2 * conversion.size);
    }
    case 'M':
    case 'm':
      if (memory.size() < 6) return job.put_damaged();
      put_mac(job.out, extension, memory);
      break;
    case 'U':
      if (memory.size() < 16) return job.put_damaged();
      put_uuid(job.out, variant, memory);
      break;
    default:
      if (!put_ip_address(job.out, extension, {memory, job.kernel.abi})) return job.put_damaged();
  }
  fit_text(job.out, start, conversion);
}

void put_hex_bytes(TextBuffer& out, ByteView bytes, std::string_view separator) {
  for (const auto& byte : bytes) {
    if (&byte != bytes.data()) out.put(separator);
    put_hex(out, byte, 2);
  }
}

// The highest bits come first, with a comma after every 32.
void put_bitmap(PrintJob& job, ByteView memory, std::size_t bit_count) {
  const Bitmap bits{memory, job.kernel.abi};
  if (!bits.holds(bit_count)) return job.put_damaged();
  unsigned digit = 0;
  for (auto bit = bit_count; bit-- > 0;) {
    digit = digit << 1 | (bits[bit] ? 1U : 0U);
    if (bit % 4 != 0) continue;
    job.out.put("0123456789abcdef"[digit]);
    digit = 0;
    if (bit % 32 == 0 && bit != 0) job.out.put(',');
  }
}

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
