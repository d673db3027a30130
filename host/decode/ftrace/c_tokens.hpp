#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace sonde {

// A print format is beyond us. Its events then print their fields by name.
struct CompileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Token {
  enum class Kind : std::uint8_t { end, word, number, string, character, punctuation };
  Kind kind = Kind::end;
  std::string_view text{};  // With its quotes, if any.
};

// C source that has been through the preprocessor. Throws CompileError.
class Tokens {
 public:
  explicit Tokens(std::string_view source);

  const Token& peek(std::size_t ahead = 0) const;
  Token take();
  // Takes the next token if it is `text`.
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view take_word();
  // Adjacent string literals, joined.
  std::string take_strings();
  // From an opening bracket to its partner.
  void skip_group();

  [[noreturn]] void fail() const;

 private:
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
};

// The bytes that a string or character literal stands for.
std::string literal_value(const Token& token);

}  // namespace sonde
