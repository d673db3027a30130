#include "host/output/short_name.hpp"

#include <algorithm>
#include <array>
#include <optional>

namespace sonde {
namespace {

constexpr bool is_name_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$' ||
         static_cast<unsigned char>(c) >= 0x80;
}

bool skip_text(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

// The length of the group that `text` starts with, or 0 if it does not end.
std::size_t group_length(std::string_view text, char open, char close) {
  std::size_t depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == open) ++depth;
    if (text[i] == close && --depth == 0) return i + 1;
  }
  return 0;
}

// The length of the "operator<<" or the like that `text` starts with, or 0.
std::size_t operator_length(std::string_view text) {
  static constexpr auto signs = std::to_array<std::string_view>(
      {" new[]", " delete[]", " new", " delete", " co_await", "\"\" ", "<=>", "<<=", ">>=", "->*", "()", "[]",
       "->",     "<<",        ">>",   "<=",      ">=",        "==",    "!=",  "&&",  "||",  "++",  "--", "+=",
       "-=",     "*=",        "/=",   "%=",      "&=",        "|=",    "^=",  "<",   ">",   "+",   "-",  "*",
       "/",      "%",         "&",    "|",       "^",         "~",     "!",   "=",   ","});
  constexpr std::string_view word = "operator";
  if (!skip_text(text, word)) return 0;
  const auto* sign = std::ranges::find_if(signs, [&](std::string_view each) {
    const bool goes_on = is_name_letter(each.back()) && text.size() > each.size() && is_name_letter(text[each.size()]);
    return text.starts_with(each) && !goes_on;
  });
  return sign == signs.end() ? 0 : word.size() + sign->size();
}

// The same as group_length() for <...>, in which not every angle is a bracket.
std::size_t arguments_length(std::string_view text) {
  std::size_t depth = 0;
  std::size_t operand_end = 0;  // Of the last parentheses, unless they were those of operator().
  for (std::size_t i = 0; i < text.size();) {
    const auto rest = text.substr(i);
    const bool follows_operand = i > 0 && i == operand_end;
    std::size_t length = 1;
    if (i > 0 && !is_name_letter(text[i - 1]) && operator_length(rest) > 0) {
      length = operator_length(rest);
    } else if (rest.starts_with('(')) {  // The demangler puts every "greater than" in parentheses,
      length = group_length(rest, '(', ')');
      if (length == 0) return 0;
      operand_end = i + length;
    } else if (rest.starts_with("->") || rest.starts_with("<=") ||
               (follows_operand && (rest.starts_with("<<") || rest.starts_with(">=") || rest.starts_with(">>(")))) {
      length = 2;
    } else if (rest.starts_with('<') && !follows_operand) {  // and most operands of "less than".
      ++depth;
    } else if (rest.starts_with('>') && --depth == 0) {
      return i + 1;
    }
    i += length;
  }
  return 0;
}

// For a Go name, or the inside of Rust's <Type as Trait> or of C++'s {lambda(int)#1}.
std::optional<std::string> without_groups(std::string_view text, std::string_view openings) {
  std::string kept;
  while (!text.empty()) {
    std::size_t length = 1;
    if (kept.empty() || !is_name_letter(kept.back()) || openings.find(text[0]) == std::string_view::npos) {
      kept += text[0];
    } else {
      length = text[0] == '<' ? arguments_length(text) : group_length(text, text[0], text[0] == '(' ? ')' : ']');
      if (length == 0) return std::nullopt;
    }
    text.remove_prefix(length);
  }
  return kept;
}

// Reads a C++ or Rust name from left to right. Each step gives false for what neither language has.
class NameShortener {
 public:
  explicit NameShortener(std::string_view name) : rest_{name} {}

  std::optional<std::string> run() {
    const auto kind = take_kind();
    while (!rest_.empty() && !has_parameters_) {
      if (!take_part()) return std::nullopt;
    }
    // Only a C++ function has a return type. In any other name, the words before a space matter.
    if (kept_.empty() || (has_return_type_ && !has_parameters_) || !take_suffixes()) return std::nullopt;
    return std::string{kind} + kept_;
  }

 private:
  std::string_view take_kind() {
    for (const std::string_view kind :
         {"non-virtual thunk to ", "virtual thunk to ", "covariant return thunk to ", "transaction clone for ",
          "non-transaction clone for ", "TLS init function for ", "TLS wrapper function for "}) {
      if (skip_text(rest_, kind)) return kind;
    }
    return {};
  }

  bool keep(std::size_t length) {
    kept_ += rest_.substr(0, length);
    return drop(length);
  }
  bool drop(std::size_t length) {
    rest_.remove_prefix(length);
    return length > 0;
  }

  bool take_part() {
    if (skip_text(rest_, "(anonymous namespace)::")) return true;
    if (rest_.starts_with("::<") && !rest_.starts_with("::<impl ")) return drop(2) && drop(arguments_length(rest_));
    if (rest_.starts_with("::")) return keep(2);
    if (is_name_letter(rest_[0])) return take_word();
    switch (rest_[0]) {
      case '<':
        return kept_.empty() || kept_.ends_with("::") ? take_implementation() : drop(arguments_length(rest_));
      case '[':  // An ABI tag, or the hash of a crate.
        return !kept_.empty() && drop(group_length(rest_, '[', ']'));
      case '{':
        return take_closure();
      case '(':
        return take_parenthesis();
      case ' ':
      case '*':
      case '&':
        if (is_conversion_) return keep(1);
        kept_.clear();
        has_return_type_ = true;
        return drop(1);
      default:
        return (rest_[0] == '~' || rest_[0] == '.') && keep(1);
    }
  }

  bool take_word() {
    if (const auto length = operator_length(rest_); length > 0) {
      keep(length);
      if (rest_.starts_with(" <")) drop(1);
      return true;
    }
    if (rest_.starts_with("operator ")) is_conversion_ = true;
    if (skip_text(rest_, "decltype(auto)")) return true;
    if (rest_.starts_with("decltype (")) return drop(rest_.find('(')) && drop(group_length(rest_, '(', ')'));
    return keep(static_cast<std::size_t>(std::ranges::find_if_not(rest_, is_name_letter) - rest_.begin()));
  }

  // Rust's <Type>, <Type as Trait> or <impl Trait for Type>.
  bool take_implementation() {
    const auto length = arguments_length(rest_);
    if (length == 0 || !rest_.substr(length).starts_with("::")) return false;
    auto inside = without_groups(rest_.substr(1, length - 2), "<[");
    if (!inside) return false;
    const auto as_at = inside->rfind(" as ");
    if (as_at != std::string::npos || inside->starts_with("impl ")) {
      const auto trait_at = as_at != std::string::npos ? as_at + 4 : 5;
      const auto trait_end = inside->find(' ', trait_at);
      const auto last = inside->rfind("::", trait_end);
      const bool is_trait = as_at != std::string::npos || trait_end != std::string::npos;
      if (is_trait && last != std::string::npos && last > trait_at) inside->erase(trait_at, last + 2 - trait_at);
    }
    kept_.append("<").append(*inside).append(">");
    return drop(length);
  }

  // "{lambda(int)#1}", "{unnamed type#2}", "{{closure}}".
  bool take_closure() {
    const auto length = group_length(rest_, '{', '}');
    const auto inside = without_groups(rest_.substr(0, length), "<(");
    kept_ += inside.value_or("");
    return inside && drop(length);
  }

  bool take_parenthesis() {
    const auto length = group_length(rest_, '(', ')');
    if (length == 0) return false;
    if (is_conversion_ && (length > 2 || rest_.substr(length).starts_with('('))) return keep(length);
    if (kept_.empty()) {  // The name lies within its return type: void (*signal<int>(int))(int).
      is_in_declarator_ = has_return_type_;
      return is_in_declarator_ && drop(1);
    }
    drop(length);
    is_conversion_ = false;
    for (const std::string_view qualifier : {" const", " volatile", " restrict", " &&", " &"}) {
      skip_text(rest_, qualifier);
    }
    has_parameters_ = !rest_.starts_with("::");  // Or else they are those of a function around this one.
    return true;
  }

  // Of a clone's suffixes, only ".cold" says something about the code.
  bool take_suffixes() {
    if (is_in_declarator_) drop(std::min({rest_.find(" [clone "), rest_.find('@'), rest_.size()}));
    while (skip_text(rest_, " [clone ")) {
      if (rest_.starts_with(".cold")) kept_ += ".cold";
      drop(std::min(rest_.find(']'), rest_.size()));
      if (!skip_text(rest_, "]")) return false;
    }
    return rest_.empty() || (rest_[0] == '@' && keep(rest_.size()));
  }

  std::string_view rest_;
  std::string kept_;
  bool has_return_type_ = false;
  bool has_parameters_ = false;
  bool is_conversion_ = false;  // Since "operator ", which a type follows.
  bool is_in_declarator_ = false;
};

// Its package's path and a dot come before any bracket, which in C++ and Rust they never do.
bool is_go_name(std::string_view name) {
  const auto start = name.substr(0, name.find_first_of("[(< "));
  return start.find('.') != std::string_view::npos && start.find(':') == std::string_view::npos;
}

}  // namespace

std::string short_name(std::string_view name) {
  if (name.find_first_of("[(<") == std::string_view::npos) return std::string{name};
  return (is_go_name(name) ? without_groups(name, "[") : NameShortener{name}.run()).value_or(std::string{name});
}

}  // namespace sonde
