// The statements of GCC's "({ ... })". Loops are left out, so that every program ends.
#include <utility>

#include "host/decode/ftrace/c_parser.hpp"

namespace sonde {

NodeId CParser::sequence(std::vector<NodeId> statements) {
  if (statements.empty()) return build_.constant(0);
  if (statements.size() == 1) return statements.front();
  const auto last = build_[statements.back()];
  return build_.add_list({.op = Op::block, .type = last.type, .is_at_hand = last.is_at_hand}, std::move(statements));
}

NodeId CParser::assignment(NodeId target, NodeId source) {
  const auto variable = build_[target];
  if (variable.op == Op::unknown) return target;
  if (variable.op != Op::local) throw CompileError{"it assigns to something that is no variable"};
  Node node{.op = Op::assign, .type = variable.type, .bits = variable.bits, .a = build_.cast(source, variable.type)};
  if (build_[source].op >= Op::print_symbolic) node.doubt = build_.unknown("text");
  return build_.add(node);
}

NodeId CParser::statement_expression() {
  const bool outer_may_break = std::exchange(may_break_, false);
  const auto body = block();
  may_break_ = outer_may_break;
  return body;
}

NodeId CParser::block() {
  const auto outer_locals = locals_.size();
  tokens_.expect("{");
  std::vector<NodeId> statements;
  while (!tokens_.accept("}")) {
    if (!tokens_.accept(";")) statements.push_back(statement());
  }
  locals_.resize(outer_locals);
  return sequence(std::move(statements));
}

NodeId CParser::statement() {
  const Nesting nesting{depth_};
  if (tokens_.peek().text == "{") return block();
  if (tokens_.accept("if")) return if_statement();
  if (tokens_.accept("switch")) return switch_statement();
  if (tokens_.accept("do")) return do_once();
  for (const std::string_view word : {"for", "while", "goto", "return", "continue", "case", "default", "else"}) {
    if (tokens_.peek().text == word) tokens_.fail();
  }

  NodeId result = no_node;
  if (tokens_.peek().text == ";") {
    result = build_.constant(0);
  } else if (tokens_.accept("_Static_assert") || tokens_.accept("__attribute__")) {  // The latter for fallthrough.
    tokens_.skip_group();
    result = build_.constant(0);
  } else if (tokens_.peek().text == "break") {
    if (!may_break_) tokens_.fail();
    tokens_.take();
    result = build_.add({.op = Op::break_out});
  } else if (at_type_name(0) ||
             (tokens_.peek().kind == Token::Kind::word && tokens_.peek(1).kind == Token::Kind::word)) {
    result = declaration();
  } else {
    result = expression();
  }
  tokens_.expect(";");
  return result;
}

NodeId CParser::declaration() {
  const bool deduced = tokens_.accept("__auto_type");
  const auto base = deduced ? TypeName{} : base_type();
  std::vector<NodeId> statements;
  do {
    auto name = with_stars(base);
    const auto variable = tokens_.take_word();
    const auto initial = tokens_.accept("=") ? argument() : no_node;
    if (deduced && initial != no_node) name.type = build_[initial].type;
    if (!name.type || name.type->size == 0) {
      const bool inherits = initial != no_node && build_.is_unknown(initial);
      locals_.push_back({variable, inherits ? initial : build_.unknown(name.spelling)});
      continue;
    }
    const auto slot = code_.local_count++;
    const auto local =
        build_.add({.op = Op::local,
                    .type = *name.type,
                    .bits = slot,
                    .is_at_hand = name.type->is_pointer && (initial == no_node || build_[initial].is_at_hand)});
    locals_.push_back({variable, local});
    statements.push_back(initial == no_node ? build_.add({.op = Op::declare, .bits = slot})
                                            : assignment(local, initial));
  } while (tokens_.accept(","));
  return sequence(std::move(statements));
}

NodeId CParser::if_statement() {
  tokens_.expect("(");
  const auto condition = expression();
  tokens_.expect(")");
  const auto if_true = statement();
  const auto if_false = tokens_.accept("else") ? statement() : build_.constant(0);
  return build_.add({.op = Op::conditional, .a = condition, .b = if_true, .c = if_false});
}

NodeId CParser::switch_statement() {
  tokens_.expect("(");
  const auto subject = build_.promote(expression());
  tokens_.expect(")");
  tokens_.expect("{");
  const bool outer_may_break = std::exchange(may_break_, true);
  const auto outer_locals = locals_.size();
  std::vector<NodeId> statements;
  auto unknown_label = no_node;
  while (!tokens_.accept("}")) {
    if (tokens_.accept("case")) {
      const auto label = build_.cast(conditional(), build_[subject].type);
      if (!build_.is_constant(label) && !build_.is_unknown(label)) tokens_.fail();
      if (build_.is_unknown(label)) unknown_label = label;
      statements.push_back(build_.add({.op = Op::case_label, .bits = build_[label].bits}));
      tokens_.expect(":");
    } else if (tokens_.accept("default")) {
      statements.push_back(build_.add({.op = Op::default_label}));
      tokens_.expect(":");
    } else {
      statements.push_back(statement());
    }
  }
  locals_.resize(outer_locals);
  may_break_ = outer_may_break;
  if (unknown_label != no_node) return unknown_label;
  return build_.add_list({.op = Op::switch_block, .a = subject}, std::move(statements));
}

// "do { ... } while (0)" is a switch that has only a default.
NodeId CParser::do_once() {
  auto body = build_.constant(0);
  if (tokens_.peek(1).text == "extern" || tokens_.peek(1).text == "__attribute__") {
    tokens_.skip_group();  // compiletime_assert(), which declares a function that does not exist.
  } else {
    const bool outer_may_break = std::exchange(may_break_, true);
    body = statement();
    may_break_ = outer_may_break;
  }
  for (const std::string_view text : {"while", "(", "0", ")", ";"}) tokens_.expect(text);
  return build_.add_list({.op = Op::switch_block, .a = build_.constant(0)},
                         {build_.add({.op = Op::default_label}), body});
}

}  // namespace sonde
