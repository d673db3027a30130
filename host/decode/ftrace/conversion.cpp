#include "host/decode/ftrace/conversion.hpp"

#include <charconv>

namespace sonde {
namespace {

bool skip(std::string_view& format, std::string_view prefix) {
  if (!format.starts_with(prefix)) return false;
  format.remove_prefix(prefix.size());
  return true;
}

constexpr bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }

// -1 if there are no digits.
int take_count(std::string_view& format) {
  int count = -1;
  for (; !format.empty() && is_decimal_digit(format.front()); format.remove_prefix(1)) {
    count = std::min(std::max(count, 0) * 10 + (format.front() - '0'), widest_conversion);
  }
  return count;
}

void take_flags(std::string_view& format, Conversion& conversion) {
  const auto flags = format.substr(0, format.find_first_not_of("-+ #0"));
  const auto has = [flags](char flag) { return flags.find(flag) != std::string_view::npos; };
  conversion.left = has('-');
  conversion.prefix = has('#');
  conversion.zero_pad = has('0');
  conversion.positive_sign = has('+') ? '+' : has(' ') ? ' ' : '\0';
  format.remove_prefix(flags.size());
}

std::uint8_t take_size(std::string_view& format, WordSize word_size) {
  if (skip(format, "hh")) return 1;
  if (skip(format, "h")) return 2;
  if (skip(format, "ll") || skip(format, "L")) return 8;
  // Z is an older spelling of z.
  const bool word = skip(format, "l") || skip(format, "z") || skip(format, "Z") || skip(format, "t");
  return word ? static_cast<std::uint8_t>(word_size) : 4;
}

std::string_view take_extension(std::string_view& format) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::size_t length = 0;
  while (length < format.size() && (is_letter(format[length]) || is_decimal_digit(format[length]))) ++length;
  const auto extension = format.substr(0, length);
  format.remove_prefix(length);
  return extension;
}

class Digits {
 public:
  Digits(std::uint64_t value, int base) {
    count_ = static_cast<int>(std::to_chars(digits_.begin(), digits_.end(), value, base).ptr - digits_.data());
  }
  std::string_view text() const { return {digits_.data(), static_cast<std::size_t>(count_)}; }
  int count() const { return count_; }
  void to_upper_case() {
    for (char& c : digits_) c = c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c;
  }

 private:
  std::array<char, 24> digits_{};
  int count_ = 0;
};

}  // namespace

void Conversion::set_width(std::int64_t argument) {
  const auto bounded = std::clamp(static_cast<std::int32_t>(argument), -widest_conversion, widest_conversion);
  left = left || bounded < 0;
  width = std::max(bounded, -bounded);
}

void Conversion::set_precision(std::int64_t argument) {
  precision = std::clamp(static_cast<std::int32_t>(argument), 0, widest_conversion);
}

std::string_view take_literal(std::string_view& format) {
  const auto literal = format.substr(0, format.find('%'));
  format.remove_prefix(literal.size());
  return literal;
}

std::optional<Conversion> take_conversion(std::string_view& format, WordSize word_size) {
  Conversion conversion;
  skip(format, "%");
  take_flags(format, conversion);
  conversion.width_is_argument = skip(format, "*");
  if (!conversion.width_is_argument) conversion.width = take_count(format);
  if (skip(format, ".")) {
    conversion.precision_is_argument = skip(format, "*");
    if (!conversion.precision_is_argument) conversion.precision = take_count(format);
  }
  conversion.size = take_size(format, word_size);
  if (skip(format, "d") || skip(format, "i")) {
    conversion.is_signed = true;
  } else if (skip(format, "x")) {
    conversion.base = 16;
  } else if (skip(format, "X")) {
    conversion.base = 16;
    conversion.upper_case = true;
  } else if (skip(format, "o")) {
    conversion.base = 8;
  } else if (skip(format, "c")) {
    conversion.kind = Conversion::Kind::character;
  } else if (skip(format, "s")) {
    conversion.kind = Conversion::Kind::string;
  } else if (skip(format, "%")) {
    conversion.kind = Conversion::Kind::percent;
  } else if (skip(format, "p")) {
    conversion.kind = Conversion::Kind::pointer;
    conversion.extension = take_extension(format);
  } else if (!skip(format, "u")) {
    return std::nullopt;
  }
  return conversion;
}

void put_decimal(TextBuffer& out, std::uint64_t value) {
  if (value < 10) return out.put(static_cast<char>('0' + value));
  char* const start = out.end();
  char* const limit = start + TextBuffer::spare_size;
  const auto end = value <= UINT32_MAX ? std::to_chars(start, limit, static_cast<std::uint32_t>(value))
                                       : std::to_chars(start, limit, value);
  out.grow(static_cast<std::size_t>(end.ptr - start));
}

void put_signed_decimal(TextBuffer& out, std::int64_t value) {
  if (value < 0) out.put('-');
  put_decimal(out, value < 0 ? 0 - static_cast<std::uint64_t>(value) : static_cast<std::uint64_t>(value));
}

void put_hex(TextBuffer& out, std::uint64_t value, int least_digits) {
  const int count = (67 - std::countl_zero(value | 1)) / 4;
  out.repeat('0', least_digits - count);
  char* const start = out.end();
  for (char* at = start + count; at != start; value >>= 4) *--at = "0123456789abcdef"[value & 15];
  out.grow(static_cast<std::size_t>(count));
}

// Unlike C: zero keeps its digit at precision 0 and its "0x", and a precision does not turn zero padding off.
void put_integer(TextBuffer& out, const Conversion& conversion, std::uint64_t bits) {
  const auto as_signed = sign_extend(bits, conversion.size);
  const bool negative = conversion.is_signed && as_signed < 0;
  const auto magnitude =
      negative ? 0 - static_cast<std::uint64_t>(as_signed) : bits & UINT64_MAX >> (64 - 8 * conversion.size);
  Digits digits{magnitude, conversion.base};
  if (conversion.upper_case) digits.to_upper_case();

  std::string_view lead;
  if (negative) {
    lead = "-";
  } else if (conversion.is_signed && conversion.positive_sign != '\0') {
    lead = {&conversion.positive_sign, 1};
  } else if (conversion.prefix && conversion.base == 16) {
    lead = conversion.upper_case ? "0X" : "0x";
  } else if (conversion.prefix && conversion.base == 8 && magnitude != 0) {
    lead = "0";
  }
  const int zeros = std::max(conversion.precision - digits.count(), 0);
  const int padding = std::max(conversion.width - static_cast<int>(lead.size()) - zeros - digits.count(), 0);
  const bool pad_with_zeros = conversion.zero_pad && !conversion.left;
  if (!conversion.left && !pad_with_zeros) out.repeat(' ', padding);
  out.put(lead);
  out.repeat('0', pad_with_zeros ? zeros + padding : zeros);
  out.put(digits.text());
  if (conversion.left) out.repeat(' ', padding);
}

void put_character(TextBuffer& out, const Conversion& conversion, std::uint64_t bits) {
  if (!conversion.left) out.repeat(' ', conversion.width - 1);
  out.put(static_cast<char>(bits));
  if (conversion.left) out.repeat(' ', conversion.width - 1);
}

}  // namespace sonde
