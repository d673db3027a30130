#include "host/decode/ftrace/c_parser.hpp"

namespace sonde {
namespace {

bool is_typeof(std::string_view word) { return word == "typeof" || word == "__typeof__" || word == "__typeof"; }

}  // namespace

bool CParser::at_type_name(std::size_t ahead) const {
  const auto& token = tokens_.peek(ahead);
  return token.kind == Token::Kind::word && (is_type_word(token.text) || is_typeof(token.text));
}

// A typedef that we do not know shows by what follows it: "(name *)", or "(name)" and then an operand.
bool CParser::at_cast() const {
  if (tokens_.peek().text != "(" || tokens_.peek(1).kind != Token::Kind::word) return false;
  if (at_type_name(1)) return true;
  if (tokens_.peek(2).text == "*") return tokens_.peek(3).text == ")" || tokens_.peek(3).text == "*";
  if (tokens_.peek(2).text != ")") return false;
  const auto& next = tokens_.peek(3);
  if (next.kind != Token::Kind::punctuation) return next.kind != Token::Kind::end;
  return next.text == "(" || next.text == "~" || next.text == "!";
}

CParser::TypeName CParser::base_type() {
  TypeName name;
  bool has_base = false;
  while (tokens_.peek().kind == Token::Kind::word && (!has_base || at_type_name(0))) {
    const auto word = tokens_.take_word();
    has_base = has_base || !is_type_qualifier(word);
    if (is_typeof(word)) {
      const Nesting nesting{depth_};
      tokens_.expect("(");
      if (at_type_name(0)) {
        name = type_name();
      } else {
        const auto operand = expression();
        name = {build_.is_unknown(operand) ? std::nullopt : std::optional{build_[operand].type}, "typeof"};
      }
      tokens_.expect(")");
      return name;
    }
    if (word == "struct" && tokens_.peek().text == "{") {
      // The kernel's compile-time checks are structs of no size.
      const bool is_check = tokens_.peek(2).text == ":" || tokens_.peek(1).text == "_Static_assert";
      tokens_.skip_group();
      return {is_check ? std::optional{unsigned_type(0)} : std::nullopt, "struct"};
    }
    if (is_type_qualifier(word)) continue;
    name.spelling.append(name.spelling.empty() ? "" : " ").append(word);
    if (word == "struct" || word == "union" || word == "enum") name.spelling.append(" ").append(tokens_.take_word());
  }
  if (!has_base) tokens_.fail();
  name.type = name.spelling == "void" ? unsigned_type(0) : find_c_type(name.spelling, kernel_.abi.word_size);
  if (name.type && name.type->is_char) name.type->is_signed = kernel_.char_is_signed;
  if (name.type) return name;

  // The event's own fields may tell a typedef's size.
  const auto field = std::ranges::find(format_.fields, name.spelling, &FieldFormat::type);
  if (field != format_.fields.end() && !field->is_array) {
    name.type = CType{.size = field->element_size, .is_signed = field->is_signed};
  }
  return name;
}

CParser::TypeName CParser::with_stars(TypeName base) {
  while (tokens_.accept("*")) {
    auto pointee = base.type.value_or(unsigned_type(0));
    if (base.type && pointee.size == 0) pointee.size = 1;
    base.type = build_.pointer_to(pointee);
    while (is_type_qualifier(tokens_.peek().text)) tokens_.take();
  }
  return base;
}

NodeId CParser::cast(const TypeName& to, NodeId operand) {
  if (to.type) return to.type->size == 0 ? build_.constant(0) : build_.cast(operand, *to.type);
  // A small constant is the same in every integer type.
  const bool is_small = build_.is_constant(operand) && build_[operand].bits <= INT8_MAX;
  return is_small || build_.is_unknown(operand) ? operand : build_.unknown(to.spelling);
}

NodeId CParser::size_of() {
  if (tokens_.peek().text == "(" && at_type_name(1)) {
    tokens_.take();
    const auto name = type_name();
    tokens_.expect(")");
    return name.type ? build_.constant(name.type->size, build_.word_type()) : build_.unknown("sizeof");
  }
  const auto id = unary();
  const auto operand = build_[id];
  if (operand.op == Op::unknown) return id;
  return build_.constant(operand.array_size != 0 ? operand.array_size : operand.type.size, build_.word_type());
}

}  // namespace sonde
