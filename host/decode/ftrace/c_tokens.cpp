#include "host/decode/ftrace/c_tokens.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"

namespace sonde {
namespace {

constexpr bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

Token first_token(std::string_view source) {
  const char first = source.front();
  if (is_word_character(first)) {
    const std::string_view text{source.begin(), std::ranges::find_if_not(source, is_word_character)};
    return {first >= '0' && first <= '9' ? Token::Kind::number : Token::Kind::word, text};
  }
  if (first == '"' || first == '\'') {
    for (std::size_t i = 1; i < source.size(); i += source[i] == '\\' ? 2U : 1U) {
      if (source[i] != first) continue;
      return {first == '"' ? Token::Kind::string : Token::Kind::character, source.substr(0, i + 1)};
    }
    throw CompileError{"a quote is not closed"};
  }
  constexpr std::array<std::string_view, 21> long_operators{
      "<<=", ">>=", "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
      "+=",  "-=",  "*=", "/=", "%=", "&=", "|=", "^=", "++", "--"};
  const auto* found = std::ranges::find_if(long_operators, [&](auto text) { return source.starts_with(text); });
  return {Token::Kind::punctuation, source.substr(0, found == long_operators.end() ? 1 : found->size())};
}

// `text` follows a backslash.
void take_escape(std::string_view& text, std::string& out) {
  constexpr std::string_view names = "abefnrtv\\'\"?";
  constexpr std::string_view named = "\a\b\x1b\f\n\r\t\v\\'\"?";
  const bool hex = text.starts_with('x');
  const auto digits = text.substr(hex ? 1 : 0, hex ? 2 : 3);
  unsigned value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, hex ? 16 : 8);
  if (error == std::errc{}) {
    out += static_cast<char>(value);
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  } else if (const auto index = names.find(text.front()); index != std::string_view::npos) {
    out += named[index];
    text.remove_prefix(1);
  } else {
    out += '\\';
  }
}

}  // namespace

std::string literal_value(const Token& token) {
  std::string value;
  for (auto text = token.text.substr(1, token.text.size() - 2); !text.empty();) {
    value += take_until(text, '\\');
    if (!text.empty()) take_escape(text, value);
  }
  return value;
}

Tokens::Tokens(std::string_view source) {
  while (!(source = trim(source)).empty()) {
    tokens_.push_back(first_token(source));
    source.remove_prefix(tokens_.back().text.size());
  }
  tokens_.emplace_back();
}

const Token& Tokens::peek(std::size_t ahead) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }

Token Tokens::take() {
  if (peek().kind == Token::Kind::end) fail();
  return tokens_[next_++];
}

bool Tokens::accept(std::string_view text) {
  if (peek().text != text) return false;
  ++next_;
  return true;
}

void Tokens::expect(std::string_view text) {
  if (!accept(text)) fail();
}

std::string_view Tokens::take_word() {
  if (peek().kind != Token::Kind::word) fail();
  return take().text;
}

std::string Tokens::take_strings() {
  if (peek().kind != Token::Kind::string) fail();
  std::string joined;
  while (peek().kind == Token::Kind::string) joined += literal_value(take());
  return joined;
}

void Tokens::skip_group() {
  int open = 0;
  do {
    const auto text = take().text;
    if (text == "(" || text == "{") ++open;
    if (text == ")" || text == "}") --open;
  } while (open > 0);
}

void Tokens::fail() const {
  if (peek().kind == Token::Kind::end) throw CompileError{"it ends too soon"};
  throw CompileError{"unexpected '" + printable(peek().text.substr(0, 40)) + "'"};
}

}  // namespace sonde
