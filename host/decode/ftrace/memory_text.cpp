#include "host/decode/ftrace/memory_text.hpp"

namespace sonde {
namespace {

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

}  // namespace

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

}  // namespace sonde
