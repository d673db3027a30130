#include "host/commands/query/statement_text.hpp"

#include <algorithm>
#include <cctype>

namespace sonde::sql {

std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

bool mentions(std::string_view statement, std::string_view word) {
  return lower_case(statement).find(word) != std::string::npos;
}

std::string_view from_first_word(std::string_view statement) {
  const auto skip = [&](std::string_view opening, std::string_view closing) {
    if (!statement.starts_with(opening)) return false;
    const auto end = statement.find(closing, opening.size());
    statement.remove_prefix(end == std::string_view::npos ? statement.size() : end + closing.size());
    return true;
  };
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  do {
    statement.remove_prefix(std::min(statement.find_first_not_of("; \t\r\n\f\v"), statement.size()));
  } while (skip("--", "\n") || skip("/*", "*/") || skip(byte_order_mark, ""));
  return statement;
}

}  // namespace sonde::sql
