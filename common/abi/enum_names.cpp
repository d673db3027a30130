#include "common/abi/enum_names.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace sonde {
namespace {

bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) { return is_capital(c) || is_decimal_digit(c) || (c >= 'a' && c <= 'z') || c == '_'; }

// Of the word, literal, "->" or other character that `text` opens with.
std::size_t token_size(std::string_view text) {
  const char first = text.front();
  if (is_in_word(first)) return static_cast<std::size_t>(std::ranges::find_if_not(text, is_in_word) - text.begin());
  if (first != '"' && first != '\'') return text.starts_with("->") ? 2 : 1;
  std::size_t end = 1;
  while (end < text.size() && text[end] != first) end += text[end] == '\\' ? 2U : 1U;
  return std::min(end + 1, text.size());
}

}  // namespace

std::vector<std::string_view> enum_names_in(std::string_view format_file) {
  constexpr std::string_view mark = "print fmt:";
  const auto start = format_file.find(mark);
  if (start == std::string_view::npos) return {};
  auto rest = trim(format_file.substr(start + mark.size()));

  std::vector<std::string_view> names;
  std::string_view before;
  std::string_view before_that;
  while (!rest.empty()) {
    const auto token = rest.substr(0, token_size(rest));
    rest = trim(rest.substr(token.size()));
    const bool is_name = is_in_word(token.front()) && !is_decimal_digit(token.front()) && token != "REC" &&
                         token != "NULL" && token.size() <= longest_enum_name;
    const bool is_other = before == "->" || before == "." || before_that.starts_with("__get_") || rest.starts_with('(');
    const bool opens_row = before == "{" && rest.starts_with(',');
    if (is_name && !is_other && (opens_row || std::ranges::any_of(token, is_capital))) names.push_back(token);
    before_that = before;
    before = token;
  }
  return names;
}

std::string enum_lines(const EnumValues& values) {
  std::string lines;
  for (const auto& [name, value] : values) lines.append(name).append(" ").append(std::to_string(value)).append("\n");
  return lines;
}

EnumValues parse_enum_lines(std::string_view lines) {
  EnumValues values;
  while (!lines.empty()) {
    auto line = take_until(lines, '\n');
    const auto name = take_word(line);
    const auto value = parse_number<std::int64_t>(trim(line));
    if (value && name.size() <= longest_enum_name) values.emplace(name, *value);
  }
  return values;
}

}  // namespace sonde
