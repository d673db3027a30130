// The tracing macros, compiler built-ins and small inline functions that print formats call.
#include "host/decode/ftrace/c_parser.hpp"

namespace sonde {
namespace {

// The size in bytes that the BITS of "PREFIX BITS SUFFIX" tell, or 0 if `name` is not of that form.
std::size_t size_in_name(std::string_view name, std::string_view prefix, std::string_view suffix = "") {
  if (name.size() != prefix.size() + 2 + suffix.size() || !name.starts_with(prefix) || !name.ends_with(suffix))
    return 0;
  const auto bits = name.substr(prefix.size(), 2);
  return bits == "16" ? 2 : bits == "32" ? 4 : bits == "64" ? 8 : 0;
}

}  // namespace

NodeId CParser::call(std::string_view function) {
  if (function == "__print_symbolic" || function == "__print_symbolic_u64" || function == "__print_flags" ||
      function == "__print_flags_u64") {
    return table_call(function);
  }
  if (const auto node = field_call(function)) return *node;

  std::vector<NodeId> arguments;
  while (!tokens_.accept(")")) {
    if (!arguments.empty()) tokens_.expect(",");
    arguments.push_back(at_type_name(0) ? build_.unknown(type_name().spelling) : argument());
  }
  if (const auto node = text_call(function, arguments)) return *node;
  if (const auto node = number_call(function, arguments)) return *node;
  return build_.unknown(std::string{function} + "()");
}

NodeId CParser::helper(Node node) {
  node.type = build_.text_type();
  if (node.b != no_node && !build_[node.a].is_at_hand && !build_.is_unknown(node.a)) {
    node.doubt = build_.unknown("memory");
  }
  return build_.add(node);
}

// The macros whose first argument is the name of a dynamic array.
std::optional<NodeId> CParser::field_call(std::string_view function) {
  auto what = function == "__print_dynamic_array" ? "elements" : std::string_view{};
  if (function.starts_with("__get_")) what = function.substr(function.starts_with("__get_rel_") ? 10 : 6);
  const bool is_mask = what == "bitmask" || what == "cpumask";
  if (!is_mask && what != "str" && what != "dynamic_array" && what != "dynamic_array_len" && what != "sockaddr" &&
      what != "elements") {
    return std::nullopt;
  }
  // A plain field may have the same name.
  const auto field = std::ranges::find_if(format_.fields, [&](const FieldFormat& candidate) {
    return candidate.name == tokens_.peek().text &&
           (candidate.place == FieldPlace::data_loc || candidate.place == FieldPlace::rel_loc);
  });
  if (field == format_.fields.end()) tokens_.fail();
  tokens_.take();
  std::uint64_t offset = field->offset;
  if (tokens_.accept("[")) {  // A probe's array of strings.
    offset += 4 * (build_[integer()].bits & 0xffff);
    tokens_.expect("]");
  }
  const auto element_size = what == "elements" && tokens_.accept(",") ? argument() : build_.constant(1);
  tokens_.expect(")");

  const auto length = build_.add({.op = Op::dynamic_length, .type = unsigned_type(4), .bits = offset});
  if (what == "dynamic_array_len") return length;
  const auto array = build_.add({.op = field->place == FieldPlace::rel_loc ? Op::rel_loc : Op::data_loc,
                                 .type = build_.text_type(),
                                 .bits = offset,
                                 .is_at_hand = true});
  if (is_mask) return helper({.op = Op::print_bitmask, .a = array, .b = length});
  if (what != "elements") return array;
  if (!build_.is_constant(element_size)) return build_.unknown("sizeof");
  return helper({.op = Op::print_array, .a = array, .b = build_.binary("/", length, element_size), .c = element_size});
}

// A row whose value is unknown is left out, so its events print the number.
NodeId CParser::table_call(std::string_view function) {
  const auto type = function.ends_with("_u64") ? unsigned_type(8) : build_.word_type();
  const bool is_flags = function.starts_with("__print_flags");
  Node node{.op = is_flags ? Op::print_flags : Op::print_symbolic, .a = build_.cast(argument(), type)};
  LabelTable table;
  if (is_flags) {
    tokens_.expect(",");
    const auto separator = build_[argument()];
    if (separator.op == Op::literal) table.separator = code_.strings[static_cast<std::size_t>(separator.bits)];
  }
  bool ended = false;
  while (tokens_.accept(",") && tokens_.accept("{")) {
    const auto value = tokens_.peek().text == "}" ? build_.constant(0) : build_.cast(argument(), type);
    const auto label = tokens_.accept(",") ? argument() : build_.constant(0);
    tokens_.accept(",");
    tokens_.expect("}");
    ended = ended || build_.is_constant(label);  // A null label ends the table.
    if (ended) continue;
    if (build_.is_constant(value) && build_[label].op == Op::literal) {
      table.rows.push_back({build_[value].bits, code_.strings[static_cast<std::size_t>(build_[label].bits)]});
    } else if (node.doubt == no_node) {
      node.doubt = build_.is_unknown(value) ? value : build_.unknown("label");
    }
  }
  tokens_.expect(")");
  node.bits = code_.tables.size();
  code_.tables.push_back(std::move(table));
  return helper(node);
}

std::optional<NodeId> CParser::text_call(std::string_view function, const std::vector<NodeId>& arguments) {
  const auto is = [&](std::string_view name, std::size_t count) {
    return function == name && arguments.size() == count;
  };
  if (is("__print_hex", 2)) return helper({.op = Op::print_hex, .a = arguments[0], .b = arguments[1]});
  // What some old kernels leave of __print_hex().
  if (is("ftrace_print_hex_seq", 3)) return helper({.op = Op::print_hex, .a = arguments[1], .b = arguments[2]});
  if (is("__print_hex_str", 2)) return helper({.op = Op::print_hex_string, .a = arguments[0], .b = arguments[1]});
  if (is("__print_array", 3)) {
    return helper({.op = Op::print_array, .a = arguments[0], .b = arguments[1], .c = arguments[2]});
  }
  if (is("__print_hex_dump", 7)) return hex_dump_call(arguments);
  return std::nullopt;
}

// (prefix, kind of prefix, row size, group size, bytes, length, with text)
NodeId CParser::hex_dump_call(const std::vector<NodeId>& arguments) {
  const auto number = [&](std::size_t index) { return build_[arguments[index]].bits; };
  const bool is_fixed =
      std::ranges::all_of(std::array{1U, 2U, 3U, 6U}, [&](auto i) { return build_.is_constant(arguments[i]); });
  if (!is_fixed || build_[arguments[0]].op != Op::literal) return build_.unknown("__print_hex_dump()");
  if (number(1) == 1) return build_.unknown("address");
  const bool is_group = number(3) == 2 || number(3) == 4 || number(3) == 8;
  code_.dumps.push_back({code_.strings[static_cast<std::size_t>(number(0))], number(1) == 2,
                         number(2) == 32 ? 32U : 16U, is_group ? static_cast<std::size_t>(number(3)) : 1,
                         number(6) != 0});
  return helper({.op = Op::print_hex_dump, .bits = code_.dumps.size() - 1, .a = arguments[4], .b = arguments[5]});
}

std::optional<NodeId> CParser::number_call(std::string_view function, const std::vector<NodeId>& arguments) {
  if (function == "__builtin_expect" && arguments.size() == 2) {
    return build_.cast(arguments[0], {.size = build_.word_type().size});
  }
  if (function == "__builtin_choose_expr" && arguments.size() == 3) {
    if (!build_.is_constant(arguments[0])) return build_.conditional(arguments[0], arguments[1], arguments[2]);
    return arguments[build_[arguments[0]].bits != 0 ? 1 : 2];
  }
  if (arguments.size() != 1) return std::nullopt;

  const auto operand = arguments[0];
  const auto swapped = [&](NodeId id, std::size_t size) {
    return build_.add({.op = Op::byte_swap, .type = unsigned_type(size), .a = build_.cast(id, unsigned_type(size))});
  };
  const auto highest_bit = [&](NodeId id, const CType& type) {
    return build_.add({.op = Op::highest_bit, .a = build_.cast(id, type)});
  };
  if (function == "__builtin_constant_p") return build_.constant(build_.is_constant(operand) ? 1 : 0);
  for (const std::string_view prefix : {"__builtin_bswap", "__fswab", "__swab", "__arch_swab"}) {
    if (const auto size = size_in_name(function, prefix)) return swapped(operand, size);
  }
  for (const auto order : {std::endian::little, std::endian::big}) {
    if (const auto size = size_in_name(function, order == std::endian::big ? "__be" : "__le", "_to_cpup")) {
      const auto loaded = build_.unary("*", build_.cast(operand, build_.pointer_to(unsigned_type(size))));
      return order == kernel_.abi.byte_order ? loaded : swapped(loaded, size);
    }
  }
  if (const auto size = size_in_name(function, "__ilog2_u")) {
    return build_.binary("-", highest_bit(operand, unsigned_type(size)), build_.constant(1));
  }
  if (function == "__order_base_2" && build_.is_constant(operand)) {
    const auto value = build_[operand].bits;
    return highest_bit(build_.constant(value > 1 ? value - 1 : 0, unsigned_type(8)), unsigned_type(8));
  }
  if (function == "fls" || function == "fls64") return highest_bit(operand, unsigned_type(function == "fls" ? 4 : 8));
  if (function == "__builtin_clz" || function == "__builtin_clzl" || function == "__builtin_clzll") {
    const auto type = function.ends_with('z')    ? unsigned_type(4)
                      : function.ends_with("ll") ? unsigned_type(8)
                                                 : build_.word_type();
    return build_.binary("-", build_.constant(8U * type.size), highest_bit(operand, type));
  }
  return std::nullopt;
}

}  // namespace sonde
