#include "common/base/text.hpp"

#include <algorithm>

#include "common/base/bytes.hpp"

namespace sonde {
namespace {

// find_first_of() would call memchr for each byte.
constexpr auto is_white_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };

char lower_letter(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

// U+202A to U+202E and U+2066 to U+2069, which can turn the rest of a line round.
bool opens_with_bidi_control(ByteView text) {
  if (text.size() < 3 || text[0] != 0xe2) return false;
  return (text[1] == 0x80 && text[2] >= 0xaa && text[2] <= 0xae) ||
         (text[1] == 0x81 && text[2] >= 0xa6 && text[2] <= 0xa9);
}

// The length of the well-formed multi-byte character that opens `text` (RFC 3629), or 0. The C1 and bidirectional
// controls count as 0.
std::size_t printable_utf8_length(ByteView text) {
  const auto lead = text[0];
  const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || length > text.size() || opens_with_bidi_control(text)) return 0;
  const int lowest = lead == 0xc2 || lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const int highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (text[1] < lowest || text[1] > highest) return 0;
  return std::ranges::all_of(text.subspan(2, length - 2), [](auto byte) { return byte >> 6 == 2; }) ? length : 0;
}

}  // namespace

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_white_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_white_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view take_until(std::string_view& text, char separator) {
  const auto part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

std::string_view take_word(std::string_view& text) {
  const char* const last = text.data() + text.size();
  const char* start = text.data();
  while (start != last && (*start == ' ' || is_white_space(*start))) ++start;
  const char* end = start;
  while (end != last && (*end > ' ' || !is_white_space(*end))) ++end;  // The daemon's build would call for each byte.
  text = {end, last};
  return {start, end};
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (const auto& part : parts) joined.append(&part == parts.data() ? "" : separator).append(part);
  return joined;
}

std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (auto& c : lower) c = lower_letter(c);
  return lower;
}

bool same_name(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, {}, lower_letter, lower_letter);
}

void append_printable(std::string& out, std::string_view text, Newlines newlines) {
  const auto is_plain = [newlines](char c) {
    return (c >= ' ' && c <= '~') || c == '\t' || (c == '\n' && newlines == Newlines::keep);
  };
  while (!text.empty()) {
    auto length = static_cast<std::size_t>(std::ranges::find_if_not(text, is_plain) - text.begin());
    if (length == 0) length = printable_utf8_length(as_bytes(text));
    if (length == 0) out.append("\\x").append(to_hex(as_bytes(text).first(1)));
    out.append(text.substr(0, length));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
}

std::string printable(std::string_view text, Newlines newlines) {
  std::string out;
  append_printable(out, text, newlines);
  return out;
}

}  // namespace sonde
