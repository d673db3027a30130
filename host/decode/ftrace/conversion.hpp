#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/abi/target.hpp"
#include "host/decode/ftrace/text_buffer.hpp"

// The kernel's printf (lib/vsprintf.c), which differs from C's in small ways.
namespace sonde {

// One "%..." of a format string.
struct Conversion {
  enum class Kind : std::uint8_t { integer, character, string, pointer, percent };

  // For a '*'.
  void set_width(std::int64_t argument);
  void set_precision(std::int64_t argument);

  Kind kind = Kind::integer;
  std::uint8_t size = 4;  // Of an integer, in bytes.
  std::uint8_t base = 10;
  bool is_signed = false;
  bool upper_case = false;
  bool left = false;
  bool zero_pad = false;
  bool prefix = false;
  char positive_sign = '\0';
  bool width_is_argument = false;
  bool precision_is_argument = false;
  int width = -1;
  int precision = -1;
  std::string_view extension{};  // What follows "%p".
};

// Removes and returns the text before the next conversion.
std::string_view take_literal(std::string_view& format);
// Removes and returns the conversion that opens `format`. Nothing if the kernel has no such conversion.
std::optional<Conversion> take_conversion(std::string_view& format, WordSize word_size);

void put_decimal(TextBuffer& out, std::uint64_t value);
void put_signed_decimal(TextBuffer& out, std::int64_t value);
// In lower case, with no prefix.
void put_hex(TextBuffer& out, std::uint64_t value, int least_digits = 1);

// The low `conversion.size` bytes of `bits`.
void put_integer(TextBuffer& out, const Conversion& conversion, std::uint64_t bits);
void put_character(TextBuffer& out, const Conversion& conversion, std::uint64_t bits);

// Cuts and pads the text from `start` on, as "%s" would.
inline void fit_text(TextBuffer& out, std::size_t start, const Conversion& conversion) {
  if (conversion.precision >= 0) out.shorten(start + static_cast<std::size_t>(conversion.precision));
  const int padding = conversion.width - static_cast<int>(out.size() - start);
  if (padding > 0) out.insert(conversion.left ? out.size() : start, ' ', static_cast<std::size_t>(padding));
}

}  // namespace sonde
