#pragma once

#include "host/decode/ftrace/event_format.hpp"
#include "host/decode/ftrace/event_printer.hpp"
#include "host/decode/ftrace/expression.hpp"

namespace sonde {

constexpr CType int_type{};
constexpr CType bool_type{.size = 1, .is_signed = false, .is_bool = true};
constexpr CType unsigned_type(std::size_t size) {
  return {.size = static_cast<std::uint8_t>(size), .is_signed = false};
}

// Makes nodes by C's rules for types, in the recorder's widths. Throws CompileError beyond the limits.
class ExpressionBuilder {
 public:
  ExpressionBuilder(Expressions& code, const TargetKernel& kernel) : code_{code}, kernel_{kernel} {}

  // A copy, since adding a node moves them all.
  Node operator[](NodeId id) const { return code_.nodes[id]; }
  bool is_constant(NodeId id) const { return code_.nodes[id].op == Op::constant; }
  bool is_unknown(NodeId id) const { return code_.nodes[id].op == Op::unknown; }

  CType word_type() const { return unsigned_type(kernel_.abi.word_bytes()); }
  CType pointer_to(const CType& pointee) const;
  CType text_type() const { return pointer_to({.size = 1, .is_signed = kernel_.char_is_signed}); }

  // Gives a constant instead if the operands are constants, and an unknown if one is unknown.
  NodeId add(Node node);
  NodeId add_list(Node node, std::vector<NodeId> statements);

  NodeId constant(std::uint64_t bits, const CType& type = int_type);
  NodeId literal(std::string text);
  NodeId unknown(std::string name);
  NodeId field(const FieldFormat& field);

  NodeId cast(NodeId operand, const CType& type);
  NodeId promote(NodeId operand);
  NodeId unary(std::string_view symbol, NodeId operand);
  NodeId binary(std::string_view symbol, NodeId left, NodeId right);
  NodeId conditional(NodeId condition, NodeId if_true, NodeId if_false);

 private:
  NodeId arithmetic(Op op, NodeId left, NodeId right);
  NodeId advance(NodeId pointer, NodeId count, bool backward);
  NodeId dereference(NodeId pointer);
  NodeId address_of(NodeId operand);
  NodeId truth(NodeId operand) { return cast(cast(operand, bool_type), int_type); }
  NodeId negation(NodeId operand) { return arithmetic(Op::equal, operand, constant(0)); }

  Expressions& code_;
  const TargetKernel& kernel_;
};

}  // namespace sonde
