#include "host/decode/ftrace/expression_builder.hpp"

#include "host/decode/ftrace/c_tokens.hpp"
#include "host/decode/ftrace/evaluator.hpp"

namespace sonde {
namespace {

CType promoted(const CType& type) { return type.size < 4 ? int_type : type; }

// C's usual arithmetic conversions. A pointer counts as an unsigned long.
CType common_type(const CType& left, const CType& right) {
  const auto a = promoted(left);
  const auto b = promoted(right);
  const bool is_signed = a.size == b.size ? a.is_signed && b.is_signed : (a.size > b.size ? a : b).is_signed;
  return {.size = std::max(a.size, b.size), .is_signed = is_signed};
}

constexpr std::array<std::pair<std::string_view, Op>, 12> plain_operators{{{"+", Op::add},
                                                                           {"-", Op::subtract},
                                                                           {"*", Op::multiply},
                                                                           {"/", Op::divide},
                                                                           {"%", Op::remainder},
                                                                           {"<<", Op::shift_left},
                                                                           {">>", Op::shift_right},
                                                                           {"&", Op::bit_and},
                                                                           {"|", Op::bit_or},
                                                                           {"^", Op::bit_xor},
                                                                           {"<", Op::less},
                                                                           {"==", Op::equal}}};

}  // namespace

CType ExpressionBuilder::pointer_to(const CType& pointee) const {
  auto pointer = word_type();
  pointer.is_pointer = true;
  pointer.pointee_size = pointee.size;
  pointer.pointee_is_signed = pointee.is_signed;
  return pointer;
}

NodeId ExpressionBuilder::add(Node node) {
  const bool is_pure = node.op >= Op::cast && node.op <= Op::equal;
  bool all_constant = is_pure && node.op != Op::load;
  for (const auto operand : {node.a, node.b, node.c}) {
    if (operand == no_node) continue;
    if (is_pure && is_unknown(operand)) return operand;
    all_constant = all_constant && is_constant(operand);
    node.depth = std::max(node.depth, code_.nodes[operand].depth + 1);
    if (node.doubt == no_node) node.doubt = code_.nodes[operand].doubt;
  }
  if (node.depth > deepest_expression) throw CompileError{"an expression is nested too deeply"};
  if (code_.nodes.size() == most_expression_nodes) throw CompileError{"its expressions are too long"};
  const auto id = static_cast<NodeId>(code_.nodes.size());
  code_.nodes.push_back(node);
  if (!all_constant) return id;

  const TargetReader no_event{{}, kernel_.abi};
  const auto result = Evaluator{code_, kernel_, no_event, {}}.value(id);
  code_.nodes.pop_back();
  return result.is_number() ? constant(result.bits, node.type) : unknown(std::string{as_text(result.bytes)});
}

NodeId ExpressionBuilder::add_list(Node node, std::vector<NodeId> statements) {
  for (const auto statement : statements) {
    node.depth = std::max(node.depth, code_.nodes[statement].depth + 1);
    if (node.doubt == no_node) node.doubt = code_.nodes[statement].doubt;
  }
  node.bits = code_.lists.size();
  code_.lists.push_back(std::move(statements));
  return add(node);
}

NodeId ExpressionBuilder::constant(std::uint64_t bits, const CType& type) {
  return add({.op = Op::constant, .type = type, .bits = convert(bits, type)});
}

NodeId ExpressionBuilder::literal(std::string text) {
  const auto size = static_cast<std::uint32_t>(text.size() + 1);
  code_.strings.push_back(std::move(text));
  return add({.op = Op::literal,
              .type = text_type(),
              .bits = code_.strings.size() - 1,
              .array_size = size,
              .is_at_hand = true});
}

NodeId ExpressionBuilder::unknown(std::string name) {
  code_.strings.push_back(std::move(name));
  return add({.op = Op::unknown, .bits = code_.strings.size() - 1, .doubt = static_cast<NodeId>(code_.nodes.size())});
}

NodeId ExpressionBuilder::field(const FieldFormat& field) {
  CType type{.size = field.element_size, .is_signed = field.is_signed};
  if (field.is_array) {
    return add({.op = Op::field_address,
                .type = pointer_to(type),
                .bits = field.offset,
                .array_size = field.size,
                .is_at_hand = true});
  }
  const auto declared = find_c_type(field.type, kernel_.abi.word_size);
  if (declared && declared->is_pointer && declared->size == type.size) type = *declared;
  return add({.op = Op::field, .type = type, .bits = field.offset});
}

NodeId ExpressionBuilder::cast(NodeId operand, const CType& type) {
  const auto from = (*this)[operand];
  if (from.type == type && from.array_size == 0) return operand;
  if (type.is_pointer && from.op >= Op::print_symbolic) return operand;
  if (from.op == Op::field && from.type.size == type.size && !type.is_bool) {
    return add({.op = Op::field, .type = type, .bits = from.bits});
  }
  Node node{.op = Op::cast, .type = type, .a = operand, .is_at_hand = from.is_at_hand && type.is_pointer};
  if (from.is_at_hand && !type.is_pointer && !type.is_bool) node.doubt = unknown("address");
  return add(node);
}

NodeId ExpressionBuilder::promote(NodeId operand) { return cast(operand, promoted((*this)[operand].type)); }

NodeId ExpressionBuilder::unary(std::string_view symbol, NodeId operand) {
  if (symbol == "-") return arithmetic(Op::subtract, constant(0), operand);
  if (symbol == "~") return arithmetic(Op::bit_xor, operand, constant(UINT64_MAX));
  if (symbol == "!") return negation(operand);
  if (symbol == "*") return dereference(operand);
  if (symbol == "&") return address_of(operand);
  return promote(operand);
}

NodeId ExpressionBuilder::binary(std::string_view symbol, NodeId left, NodeId right) {
  if (symbol == "&&") return conditional(left, truth(right), constant(0));
  if (symbol == "||") return conditional(left, constant(1), truth(right));
  if (symbol == "!=") return negation(arithmetic(Op::equal, left, right));
  if (symbol == ">") return arithmetic(Op::less, right, left);
  if (symbol == ">=") return negation(arithmetic(Op::less, left, right));
  if (symbol == "<=") return negation(arithmetic(Op::less, right, left));

  const auto left_type = (*this)[left].type;
  const bool right_is_pointer = (*this)[right].type.is_pointer;
  if (symbol == "+" && right_is_pointer) return advance(right, left, false);
  if (symbol == "-" && left_type.is_pointer && right_is_pointer) {
    if (left_type.pointee_size == 0) return unknown("sizeof");
    const auto distance = cast(arithmetic(Op::subtract, left, right), {.size = left_type.size});
    return arithmetic(Op::divide, distance, constant(left_type.pointee_size));
  }
  if ((symbol == "+" || symbol == "-") && left_type.is_pointer) return advance(left, right, symbol == "-");
  const auto* row = std::ranges::find(plain_operators, symbol, [](const auto& pair) { return pair.first; });
  if (row == plain_operators.end()) throw CompileError{"unexpected operator"};
  return arithmetic(row->second, left, right);
}

NodeId ExpressionBuilder::arithmetic(Op op, NodeId left, NodeId right) {
  const auto a = (*this)[left].type;
  const auto b = (*this)[right].type;
  if (op == Op::shift_left || op == Op::shift_right) {
    return add({.op = op, .type = common_type(a, a), .a = promote(left), .b = right});
  }
  const auto type = common_type(a, b);
  const auto operand = [&](NodeId id) {
    return (*this)[id].type.is_pointer && type == word_type() ? id : cast(id, type);
  };
  return add({.op = op, .type = op >= Op::less ? int_type : type, .a = operand(left), .b = operand(right)});
}

NodeId ExpressionBuilder::conditional(NodeId condition, NodeId if_true, NodeId if_false) {
  if (is_unknown(condition)) return condition;
  const auto b = (*this)[if_true];
  const auto c = (*this)[if_false];
  auto type = b.type.is_pointer ? b.type : c.type;
  if (!type.is_pointer) {
    type = common_type(b.type, c.type);
    if_true = cast(if_true, type);
    if_false = cast(if_false, type);
  }
  if (is_constant(condition)) return (*this)[condition].bits != 0 ? if_true : if_false;
  return add({.op = Op::conditional,
              .type = type,
              .a = condition,
              .b = if_true,
              .c = if_false,
              .is_at_hand = b.is_at_hand || c.is_at_hand});
}

NodeId ExpressionBuilder::advance(NodeId pointer, NodeId count, bool backward) {
  const auto from = (*this)[pointer];
  if (from.type.pointee_size == 0 && !is_unknown(count)) return unknown("sizeof");
  const std::uint64_t step = from.type.pointee_size;
  // An element at a fixed index is as good as a field, and those print fastest.
  if (from.op == Op::field_address && is_constant(count) && !backward &&
      (from.bits | (*this)[count].bits) <= UINT16_MAX) {
    return add({.op = Op::field_address,
                .type = from.type,
                .bits = from.bits + (*this)[count].bits * step,
                .is_at_hand = true});
  }
  return add({.op = Op::advance,
              .type = from.type,
              .bits = backward ? 0 - step : step,
              .a = pointer,
              .b = count,
              .is_at_hand = from.is_at_hand});
}

NodeId ExpressionBuilder::dereference(NodeId pointer) {
  const auto from = (*this)[pointer];
  if (is_unknown(pointer)) return pointer;
  if (from.type.pointee_size == 0) return unknown("memory");
  const CType type{.size = from.type.pointee_size, .is_signed = from.type.pointee_is_signed};
  if (from.op == Op::field_address) return add({.op = Op::field, .type = type, .bits = from.bits});
  return add({.op = Op::load, .type = type, .a = pointer, .doubt = from.is_at_hand ? no_node : unknown("memory")});
}

NodeId ExpressionBuilder::address_of(NodeId operand) {
  const auto of = (*this)[operand];
  if (of.op == Op::load) return of.a;
  if (of.op == Op::unknown || of.op == Op::field_address) return operand;
  if (of.op != Op::field) throw CompileError{"it takes the address of a variable"};
  return add({.op = Op::field_address, .type = pointer_to(of.type), .bits = of.bits, .is_at_hand = true});
}

}  // namespace sonde
