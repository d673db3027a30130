#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sonde {

std::string_view trim(std::string_view text);

// Removes and returns the text before the first separator, which is removed too.
std::string_view take_until(std::string_view& text, char separator);

// Removes and returns the next run of characters that are not white space.
std::string_view take_word(std::string_view& text);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// For ASCII only, as the names of events and options are.
std::string lower_case(std::string_view text);
bool same_name(std::string_view left, std::string_view right);

// The number that is the whole of `text`.
template <class Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional{value} : std::nullopt;
}

// Appends text from a device so that it cannot steer a terminal: control characters other than tab, and bytes that are
// not UTF-8, become \xNN. Newlines do too, unless kept.
enum class Newlines : bool { escape, keep };
void append_printable(std::string& out, std::string_view text, Newlines newlines = Newlines::escape);
std::string printable(std::string_view text, Newlines newlines = Newlines::escape);

}  // namespace sonde
