#include "common/base/text.hpp"
#include "host/decode/ftrace/c_parser.hpp"
#include "host/decode/ftrace/c_types.hpp"

namespace sonde {
namespace {

// 0 if it is no binary operator.
int precedence_of(std::string_view symbol) {
  constexpr std::array<std::array<std::string_view, 4>, 10> levels{{{"||"},
                                                                    {"&&"},
                                                                    {"|"},
                                                                    {"^"},
                                                                    {"&"},
                                                                    {"==", "!="},
                                                                    {"<", ">", "<=", ">="},
                                                                    {"<<", ">>"},
                                                                    {"+", "-"},
                                                                    {"*", "/", "%"}}};
  for (std::size_t level = 0; level < levels.size() && !symbol.empty(); ++level) {
    if (std::ranges::count(levels[level], symbol) != 0) return static_cast<int>(level) + 1;
  }
  return 0;
}

// The linker's marks are declared as arrays (include/asm-generic/sections.h), so their values are their addresses.
bool is_linker_mark(std::string_view name) {
  constexpr std::array<std::string_view, 8> marks{"_text",  "_stext", "_etext",     "_sdata",
                                                  "_edata", "_end",   "_sinittext", "_einittext"};
  return std::ranges::count(marks, name) != 0 || name.starts_with("__start_") || name.starts_with("__stop_");
}

bool is_typeof(std::string_view word) { return word == "typeof" || word == "__typeof__" || word == "__typeof"; }

}  // namespace

NodeId CParser::expression() {
  std::vector parts{argument()};
  while (tokens_.accept(",")) parts.push_back(argument());
  return sequence(std::move(parts));
}

NodeId CParser::argument() {
  const Nesting nesting{depth_};
  const auto left = conditional();
  const auto next = tokens_.peek();
  // Comparisons have been taken already, so this is "=" or one like "+=".
  if (next.kind != Token::Kind::punctuation || !next.text.ends_with('=')) return left;
  tokens_.take();
  const auto symbol = next.text.substr(0, next.text.size() - 1);
  const auto right = argument();
  return assignment(left, symbol.empty() ? right : build_.binary(symbol, left, right));
}

NodeId CParser::conditional() {
  const auto condition = binary(1);
  if (!tokens_.accept("?")) return condition;
  // "a ?: b" uses a twice. A variable keeps the work from doubling at each level.
  if (tokens_.accept(":")) {
    const auto tested = build_[condition];
    if (tested.a == no_node && tested.op != Op::block) return build_.conditional(condition, condition, argument());
    const auto kept = build_.add(
        {.op = Op::local, .type = tested.type, .bits = code_.local_count++, .is_at_hand = tested.is_at_hand});
    const auto stored = assignment(kept, condition);
    return build_.conditional(stored, kept, argument());
  }
  const auto if_true = expression();
  tokens_.expect(":");
  return build_.conditional(condition, if_true, argument());
}

NodeId CParser::binary(int least_precedence) {
  auto left = unary();
  while (precedence_of(tokens_.peek().text) >= least_precedence) {
    const auto symbol = tokens_.take().text;
    left = build_.binary(symbol, left, binary(precedence_of(symbol) + 1));
  }
  return left;
}

NodeId CParser::unary() {
  const Nesting nesting{depth_};
  for (const std::string_view symbol : {"-", "+", "~", "!", "*", "&"}) {
    if (!tokens_.accept(symbol)) continue;
    const auto address = symbol == "&" ? variable_address() : std::nullopt;
    return address ? *address : build_.unary(symbol, unary());
  }
  if (tokens_.accept("sizeof")) return size_of();
  if (!at_cast()) return postfix(primary());
  tokens_.expect("(");
  const auto type = type_name();
  tokens_.expect(")");
  return tokens_.peek().text == "{" ? postfix(compound_literal(type)) : cast(type, unary());
}

// Only "(ktime_t){ .tv64 = x }", from when that type was a union of one member.
NodeId CParser::compound_literal(const TypeName& type) {
  for (const std::string_view text : {"{", ".", "tv64", "="}) tokens_.expect(text);
  const auto value = cast(type, argument());
  tokens_.expect("}");
  return value;
}

NodeId CParser::postfix(NodeId operand) {
  for (;;) {
    if (tokens_.accept("[")) {
      operand = build_.unary("*", build_.binary("+", operand, expression()));
      tokens_.expect("]");
    } else if (tokens_.accept("->") || tokens_.accept(".")) {
      // A format file does not give the layout of any struct.
      const auto member = tokens_.take_word();
      if (!build_.is_unknown(operand) && member != "tv64") operand = build_.unknown(std::string{member});
    } else {
      return operand;
    }
  }
}

NodeId CParser::primary() {
  switch (tokens_.peek().kind) {
    case Token::Kind::number:
      return integer();
    case Token::Kind::string:
      return build_.literal(tokens_.take_strings());
    case Token::Kind::character: {
      const auto text = literal_value(tokens_.peek());
      if (text.size() != 1) tokens_.fail();
      tokens_.take();
      return build_.constant(convert(as_bytes(text)[0], {.size = 1, .is_signed = kernel_.char_is_signed}));
    }
    case Token::Kind::word:
      return name();
    default:
      break;
  }
  // Macros put brackets round the record's name.
  std::size_t brackets = 0;
  while (brackets < 4 && tokens_.peek(brackets).text == "(") ++brackets;
  bool is_record = brackets > 0 && tokens_.peek(brackets).text == "REC";
  for (std::size_t i = 1; i <= brackets; ++i) is_record = is_record && tokens_.peek(brackets + i).text == ")";
  if (is_record) {
    tokens_.skip_group();
    return record_field();
  }
  tokens_.expect("(");
  const auto inner = tokens_.peek().text == "{" ? statement_expression() : expression();
  tokens_.expect(")");
  return inner;
}

// It takes the first type that holds it, of those that its suffix and base allow.
NodeId CParser::integer() {
  const auto text = tokens_.peek().text;
  auto digits = text.substr(0, text.find_first_of("uUlL"));
  const auto suffix = text.substr(digits.size());
  const auto mark = digits.substr(0, 2);
  const int base = mark == "0x" || mark == "0X" ? 16 : mark == "0b" ? 2 : digits.starts_with('0') ? 8 : 10;
  if (base == 16 || base == 2) digits.remove_prefix(2);
  const auto value = parse_number<std::uint64_t>(digits, base);
  if (!value || suffix.find_first_not_of("uUlL") != std::string_view::npos) tokens_.fail();
  tokens_.take();

  const bool is_unsigned = suffix.find_first_of("uU") != std::string_view::npos;
  const auto longs = suffix.size() - (is_unsigned ? 1 : 0);
  if (longs == 0 || (longs == 1 && kernel_.abi.word_size == WordSize::bits32)) {
    if (!is_unsigned && *value <= INT32_MAX) return build_.constant(*value);
    if ((is_unsigned || base != 10) && *value <= UINT32_MAX) return build_.constant(*value, unsigned_type(4));
  }
  return build_.constant(*value, {.size = 8, .is_signed = !is_unsigned && *value <= INT64_MAX});
}

NodeId CParser::name() {
  const auto word = tokens_.take_word();
  if (word == "REC") return record_field();
  if (tokens_.accept("(")) return call(word);
  const auto local = std::ranges::find(locals_.rbegin(), locals_.rend(), word, &Local::name);
  if (local != locals_.rend()) return local->node;
  if (const auto value = stable_enum_value(word)) return build_.constant(*value);
  // kallsyms tells where a variable is, but not what it holds.
  const auto symbol = kernel_symbol(word);
  if (!symbol || !(symbol->is_global_code || is_linker_mark(word))) return build_.unknown(std::string{word});
  return build_.constant(value_of(symbol->address), build_.text_type());
}

std::optional<KernelSymbols::Named> CParser::kernel_symbol(std::string_view word) {
  if (++symbol_searches_ > most_symbol_searches) return std::nullopt;
  return kernel_.symbols.find_in_image(word);
}

// After a "&". The variable's type is unknown, so nothing can be added to its address or read there.
std::optional<NodeId> CParser::variable_address() {
  const auto word = tokens_.peek();
  const auto next = tokens_.peek(1).text;
  if (word.kind != Token::Kind::word || next == "->" || next == "." || next == "[" || next == "(" ||
      std::ranges::count(locals_, word.text, &Local::name) != 0) {
    return std::nullopt;
  }
  const auto symbol = kernel_symbol(word.text);
  if (!symbol) return std::nullopt;
  tokens_.take();
  return build_.constant(value_of(symbol->address), build_.pointer_to(unsigned_type(0)));
}

NodeId CParser::record_field() {
  tokens_.expect("->");
  const auto member = tokens_.take_word();
  if (const auto* field = format_.field(member)) return build_.field(*field);
  for (const std::string_view prefix : {"__data_loc_", "__rel_loc_"}) {
    const auto* field = member.starts_with(prefix) ? format_.field(member.substr(prefix.size())) : nullptr;
    if (field != nullptr) return build_.add({.op = Op::field, .type = unsigned_type(4), .bits = field->offset});
  }
  return build_.unknown(std::string{member});
}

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
