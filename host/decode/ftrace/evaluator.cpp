#include "host/decode/ftrace/evaluator.hpp"

namespace sonde {
namespace {

CValue typed(std::optional<std::uint64_t> bits, const CType& type) {
  return bits ? CValue::of(convert(*bits, type)) : CValue::damaged();
}

// Nothing where C leaves the result to the processor.
std::optional<std::uint64_t> calculate(Op op, std::uint64_t a, std::uint64_t b, const CType& type) {
  const auto signed_a = static_cast<std::int64_t>(a);
  const auto signed_b = static_cast<std::int64_t>(b);
  switch (op) {
    case Op::add:
      return a + b;
    case Op::subtract:
      return a - b;
    case Op::multiply:
      return a * b;
    case Op::divide:
    case Op::remainder:
      if (b == 0) return std::nullopt;
      if (!type.is_signed) return op == Op::divide ? a / b : a % b;
      if (signed_b == -1) return op == Op::divide ? 0 - a : 0;  // The least number would trap.
      return static_cast<std::uint64_t>(op == Op::divide ? signed_a / signed_b : signed_a % signed_b);
    case Op::shift_left:
    case Op::shift_right:
      if (b >= 8U * type.size) return std::nullopt;
      if (op == Op::shift_left) return a << b;
      return type.is_signed ? static_cast<std::uint64_t>(signed_a >> b) : a >> b;
    case Op::bit_and:
      return a & b;
    case Op::bit_or:
      return a | b;
    case Op::bit_xor:
      return a ^ b;
    case Op::less:
      return type.is_signed ? signed_a < signed_b : a < b;
    default:
      return a == b;
  }
}

}  // namespace

CValue Evaluator::value(NodeId id) {
  const Node& node = code_.nodes[id];
  const auto index = static_cast<std::size_t>(node.bits);
  switch (node.op) {
    case Op::constant:
      return CValue::of(node.bits);
    case Op::literal:
      return CValue::at(as_bytes({code_.strings[index].c_str(), code_.strings[index].size() + 1}));
    case Op::unknown:
      return CValue::unknown(code_.strings[index]);
    case Op::field:
      return typed(event_.unsigned_at(node.bits, node.type.size), node.type);
    case Op::field_address:
      if (!event_.bytes_at(node.bits, node.array_size)) return CValue::damaged();
      return CValue::at(event_.bytes().subspan(index));
    case Op::data_loc:
    case Op::rel_loc:
    case Op::dynamic_length:
      return dynamic_array(node);
    case Op::local:
      return locals_[index];
    case Op::assign:
      return locals_[index] = value(node.a);
    case Op::declare:
      locals_[index] = CValue::unknown("unset");
      return {};
    case Op::load:
      return load_from(node);
    case Op::advance:
      return advance(node);
    case Op::cast:
    case Op::byte_swap:
    case Op::highest_bit:
      return unary(node);
    case Op::conditional:
    case Op::block: {
      CValue failure;
      const auto chosen = choose(id, failure);
      return chosen == no_node ? failure : value(chosen);
    }
    case Op::switch_block:
      return run_switch(node);
    case Op::case_label:
    case Op::default_label:
      return {};
    case Op::break_out:
      return {CValue::State::leaving, 0, {}};
    default:
      return node.op >= Op::print_symbolic ? CValue::unknown("text") : binary(node);
  }
}

CValue Evaluator::number(NodeId id) {
  const auto result = value(id);
  return result.is_memory() ? CValue::unknown("address") : result;
}

NodeId Evaluator::choose(NodeId id, CValue& failure) {
  for (;;) {
    const Node& node = code_.nodes[id];
    if (node.op == Op::conditional) {
      failure = value(node.a);
      id = failure.is_true() ? node.b : node.c;
    } else if (node.op == Op::block) {
      const std::span statements{code_.lists[static_cast<std::size_t>(node.bits)]};
      failure = run(statements.first(statements.size() - 1));
      id = statements.back();
    } else {
      return id;
    }
    if (!failure.is_known()) return no_node;
  }
}

CValue Evaluator::dynamic_array(const Node& node) const {
  const auto location = event_.unsigned_at(node.bits, 4);
  if (!location) return CValue::damaged();
  const auto length = *location >> 16;
  if (node.op == Op::dynamic_length) return CValue::of(length);
  const auto offset = (*location & 0xffff) + (node.op == Op::rel_loc ? node.bits + 4 : 0);
  if (!event_.bytes_at(offset, length)) return CValue::damaged();
  return CValue::at(event_.bytes().subspan(static_cast<std::size_t>(offset)));
}

CValue Evaluator::load_from(const Node& node) {
  auto pointer = value(node.a);
  if (pointer.is_number()) {
    const auto* text = kernel_.strings.find(TargetAddress{pointer.bits});
    if (text == nullptr) return CValue::unknown("memory");
    pointer = CValue::at(as_bytes({text->c_str(), text->size() + 1}));
  }
  if (!pointer.is_memory()) return pointer;
  return typed(TargetReader{pointer.bytes, event_.abi()}.unsigned_at(0, node.type.size), node.type);
}

CValue Evaluator::advance(const Node& node) {
  const auto pointer = value(node.a);
  const auto count = number(node.b);
  if (!pointer.is_known() || !count.is_known()) return pointer.is_known() ? count : pointer;
  const auto distance = convert(count.bits * node.bits, node.type);
  if (pointer.is_number()) return typed(pointer.bits + distance, node.type);
  if (distance > pointer.bytes.size()) return CValue::damaged();
  return CValue::at(pointer.bytes.subspan(static_cast<std::size_t>(distance)));
}

CValue Evaluator::unary(const Node& node) {
  const auto operand = value(node.a);
  if (operand.is_memory() && node.type.is_bool) return CValue::of(1);
  if (operand.is_memory() && !node.type.is_pointer) return CValue::unknown("address");
  if (!operand.is_number()) return operand;
  if (node.op == Op::byte_swap) return CValue::of(__builtin_bswap64(operand.bits) >> (64 - 8 * node.type.size));
  if (node.op == Op::highest_bit) return CValue::of(static_cast<std::uint64_t>(64 - std::countl_zero(operand.bits)));
  return typed(operand.bits, node.type);
}

CValue Evaluator::binary(const Node& node) {
  const auto a = value(node.a);
  const auto b = value(node.b);
  if (!a.is_known() || !b.is_known()) return a.is_known() ? b : a;
  if (a.is_memory() || b.is_memory()) {
    return node.op == Op::equal && a.is_true() != b.is_true() ? CValue::of(0) : CValue::unknown("address");
  }
  const auto result = calculate(node.op, a.bits, b.bits, code_.nodes[node.a].type);
  return result ? typed(result, node.type) : CValue::unknown("undefined");
}

// A statement that cannot be followed might have changed any variable, so it ends the run.
CValue Evaluator::run(std::span<const NodeId> statements) {
  for (const auto statement : statements) {
    if (const auto result = value(statement); !result.is_known()) return result;
  }
  return {};
}

CValue Evaluator::run_switch(const Node& node) {
  const auto subject = number(node.a);
  if (!subject.is_number()) return subject;
  const std::span statements{code_.lists[static_cast<std::size_t>(node.bits)]};
  auto first = std::ranges::find_if(statements, [&](NodeId id) {
    return code_.nodes[id].op == Op::case_label && code_.nodes[id].bits == subject.bits;
  });
  if (first == statements.end()) {
    first = std::ranges::find_if(statements, [&](NodeId id) { return code_.nodes[id].op == Op::default_label; });
  }
  const auto result = run({first, statements.end()});
  return result.state == CValue::State::leaving ? CValue{} : result;
}

}  // namespace sonde
