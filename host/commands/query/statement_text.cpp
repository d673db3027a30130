#include "host/commands/query/statement_text.hpp"

#include <algorithm>
#include <optional>

#include "common/base/text.hpp"

namespace sonde::sql {
namespace {

bool is_sql_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name_start(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_name_part(char c) { return is_name_start(c) || is_sql_digit(c); }
bool is_word_part(char c) { return is_name_part(c) || c == '$' || static_cast<unsigned char>(c) >= 0x80; }
bool is_opening_quote(char c) { return c == '\'' || c == '"' || c == '`' || c == '['; }

template <class Predicate>
std::size_t count_leading(std::string_view text, Predicate predicate) {
  return static_cast<std::size_t>(std::ranges::find_if_not(text, predicate) - text.begin());
}

// As in SQLite, but numbers and most operators come in pieces.
std::size_t token_size(std::string_view text) {
  const auto through = [&](std::string_view closing, std::size_t from) {
    const auto at = text.find(closing, from);
    return at == std::string_view::npos ? text.size() : at + closing.size();
  };
  if (text.starts_with("--")) return through("\n", 2);
  if (text.starts_with("/*")) return through("*/", 2);
  if (text.starts_with('[')) return through("]", 1);
  if (is_opening_quote(text.front())) {
    std::size_t size = 0;
    while (size < text.size() && text[size] == text.front()) size = through(text.substr(0, 1), size + 1);
    return size;
  }
  for (const std::string_view whole : {"->>", "->", "||", "\xef\xbb\xbf"}) {
    if (text.starts_with(whole)) return whole.size();
  }
  return std::max<std::size_t>(count_leading(text, is_word_part), 1);
}

// Without white space and comments.
std::vector<std::string_view> sql_tokens(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    const auto token = text.substr(0, token_size(text));
    text.remove_prefix(token.size());
    const bool is_blank = token.find_first_not_of(" \t\r\n\f\v") == std::string_view::npos || token == "\xef\xbb\xbf";
    if (!is_blank && !token.starts_with("--") && !token.starts_with("/*")) tokens.push_back(token);
  }
  return tokens;
}

std::string_view unquoted(std::string_view token) {
  return token.size() >= 2 && is_opening_quote(token.front()) ? token.substr(1, token.size() - 2) : token;
}

// Of '$.NAME' and '$.NAME[N]', and after an arrow of 'NAME'.
std::optional<FieldUse> use_of_path(std::string_view token, bool after_arrow) {
  if (!token.starts_with('\'')) return std::nullopt;
  auto path = unquoted(token);
  const bool is_full = path.starts_with("$.");
  if (is_full) path.remove_prefix(2);
  if ((!is_full && !after_arrow) || path.empty() || !is_name_start(path.front())) return std::nullopt;
  const auto name = path.substr(0, count_leading(path, is_name_part));
  const auto rest = path.substr(name.size());
  const bool is_element = is_full && rest.size() > 2 && rest.starts_with('[') && rest.ends_with(']') &&
                          std::ranges::all_of(unquoted(rest), is_sql_digit);
  if (!rest.empty() && !is_element) return std::nullopt;
  return FieldUse{std::string{name}, rest.empty()};
}

}  // namespace

std::vector<std::string> words_of(std::string_view statement) {
  std::vector<std::string> words;
  for (const auto token : sql_tokens(statement)) {
    if (is_word_part(token.front()) || is_opening_quote(token.front())) words.push_back(lower_case(unquoted(token)));
  }
  return words;
}

FieldsAsColumns fields_as_columns(std::string_view statement) {
  const auto tokens = sql_tokens(statement);
  // An index before the first token wraps round, and so is beyond the last.
  const auto token = [&](std::size_t i) { return i < tokens.size() ? tokens[i] : std::string_view{}; };
  FieldsAsColumns result;
  const char* copied = statement.data();
  for (std::size_t at = 0; at < tokens.size() && result.uses.size() < FieldsAsColumns::most_uses; ++at) {
    if (tokens[at].starts_with('\'') || !same_name(unquoted(tokens[at]), "fields")) continue;
    std::size_t column = at;  // With its table and schema.
    while (column >= 2 && at - column < 4 && tokens[column - 1] == ".") column -= 2;
    std::size_t first = column;
    std::size_t last = at + 2;
    const auto before = token(column - 1);
    const bool is_arrow = token(at + 1) == "->>" || token(at + 1) == "->";
    if (is_arrow) {
      // These would take the column, or the path, for their own operand. So would a sign, but with or without the field
      // that gives NULL, unless one of these comes before it.
      constexpr std::string_view tighter[]{"||", "->", "->>"};
      const bool has_sign = before == "+" || before == "-" || before == "~";
      if (has_sign && std::ranges::count(tighter, token(column - 2)) > 0) continue;
      if (std::ranges::count(tighter, before) > 0 || same_name(token(last + 1), "collate")) continue;
    } else if (before == "(" && same_name(token(column - 2), "json_extract") && token(at + 1) == "," &&
               token(last + 1) == ")") {
      first -= 2;
      ++last;
    } else {
      continue;
    }
    auto use = use_of_path(token(at + 2), is_arrow);
    if (!use || tokens[first].data() < copied) continue;
    use->is_value = use->is_value && token(at + 1) != "->";
    result.statement.append(copied, tokens[first].data()).append(" ").append(tokens[column].data(), tokens[at].data());
    result.statement += FieldsAsColumns::column_name(result.uses.size()) + " ";
    result.uses.push_back(std::move(*use));
    copied = tokens[last].data() + tokens[last].size();
    at = last;
  }
  result.statement.append(copied, statement.data() + statement.size());
  return result;
}

}  // namespace sonde::sql
