#pragma once

#include "host/decode/ftrace/c_tokens.hpp"
#include "host/decode/ftrace/expression_builder.hpp"

namespace sonde {

// Parses the C of a print format's arguments. Throws CompileError.
// Its parts: c_expressions.cpp (with type names and casts), c_statements.cpp and c_calls.cpp.
class CParser {
 public:
  CParser(Tokens& tokens, const EventFormat& format, const TargetKernel& kernel, Expressions& code)
      : tokens_{tokens}, format_{format}, kernel_{kernel}, code_{code}, build_{code, kernel} {}

  // An expression that ends at a comma.
  NodeId argument();

 private:
  // Bounds the parser's own recursion.
  class Nesting {
   public:
    explicit Nesting(int& depth) : depth_{depth} {
      if (++depth_ > 2 * deepest_expression) throw CompileError{"an expression is nested too deeply"};
    }
    Nesting(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  struct TypeName {
    std::optional<CType> type;  // Nothing if we do not know it. Its size is 0 for void and for an empty struct.
    std::string spelling;
  };

  struct Local {
    std::string_view name;
    NodeId node = no_node;
  };

  NodeId expression();
  NodeId conditional();
  NodeId binary(int least_precedence);
  NodeId unary();
  NodeId compound_literal(const TypeName& type);
  NodeId postfix(NodeId operand);
  NodeId primary();
  NodeId integer();
  NodeId name();
  std::optional<KernelSymbols::Named> kernel_symbol(std::string_view word);
  std::optional<NodeId> variable_address();
  NodeId record_field();

  bool at_type_name(std::size_t ahead) const;
  bool at_cast() const;
  TypeName base_type();
  TypeName with_stars(TypeName base);
  TypeName type_name() { return with_stars(base_type()); }
  NodeId cast(const TypeName& to, NodeId operand);
  NodeId size_of();

  NodeId statement_expression();
  NodeId block();
  NodeId statement();
  NodeId declaration();
  NodeId if_statement();
  NodeId switch_statement();
  NodeId do_once();
  NodeId assignment(NodeId target, NodeId source);
  NodeId sequence(std::vector<NodeId> statements);

  NodeId call(std::string_view function);
  std::optional<NodeId> field_call(std::string_view function);
  NodeId table_call(std::string_view function);
  std::optional<NodeId> text_call(std::string_view function, const std::vector<NodeId>& arguments);
  NodeId hex_dump_call(const std::vector<NodeId>& arguments);
  std::optional<NodeId> number_call(std::string_view function, const std::vector<NodeId>& arguments);
  NodeId helper(Node node);

  Tokens& tokens_;
  const EventFormat& format_;
  const TargetKernel& kernel_;
  Expressions& code_;
  ExpressionBuilder build_;
  std::vector<Local> locals_;  // Those in scope, innermost last.
  int depth_ = 0;
  int symbol_searches_ = 0;
  bool may_break_ = false;
};

}  // namespace sonde
