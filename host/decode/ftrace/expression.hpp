#pragma once

#include <array>
#include <string>
#include <vector>

#include "host/decode/ftrace/c_types.hpp"

// The arguments of a print format, compiled: trees of typed nodes, with the constant parts worked out.
namespace sonde {

using NodeId = std::uint32_t;
constexpr NodeId no_node = UINT32_MAX;

// The comments tell what a node's `bits` hold, and its operands (a, b, c).
enum class Op : std::uint8_t {
  constant,        // The value.
  literal,         // An index into `strings`.
  unknown,         // The same, of its name.
  field,           // Its offset.
  field_address,   // The same.
  data_loc,        // The offset of the word that locates a dynamic array. Gives the array's address,
  rel_loc,         // as does this,
  dynamic_length,  // and this its length.
  local,           // A variable's slot.
  assign,          // The same; gives a.
  declare,         // The same, for a variable that has no value yet.
  cast,
  load,     // *a
  advance,  // a + b * bits, for a pointer.
  byte_swap,
  highest_bit,  // Counting from 1; 0 if a is 0.
  add,
  subtract,
  multiply,
  divide,
  remainder,
  shift_left,
  shift_right,
  bit_and,
  bit_or,
  bit_xor,
  less,
  equal,
  conditional,   // a ? b : c
  block,         // An index into `lists`. Gives its last statement's value.
  switch_block,  // The same; runs from the label that equals a.
  case_label,    // The value.
  default_label,
  break_out,
  // The rest give text, and only "%s" can take them.
  print_symbolic,    // An index into `tables`; a.
  print_flags,       // The same.
  print_hex,         // b bytes at a.
  print_hex_string,  // The same.
  print_array,       // b elements of c bytes at a.
  print_bitmask,     // b bytes at a.
  print_hex_dump,    // An index into `dumps`; b bytes at a.
};

struct Node {
  Op op = Op::constant;
  CType type{};
  std::uint64_t bits = 0;  // A number is always extended to 64 bits as its type asks.
  NodeId a = no_node;
  NodeId b = no_node;
  NodeId c = no_node;

  // For the compiler alone.
  NodeId doubt = no_node;        // The first unknown that its value may depend on.
  std::uint32_t array_size = 0;  // What sizeof gives, if it is an array.
  int depth = 1;
  bool is_at_hand = false;  // A pointer to bytes that we have: the record's, or a literal's.
};

struct LabelTable {
  struct Row {
    std::uint64_t value = 0;
    std::string label;
  };
  std::vector<Row> rows;
  std::string separator;
};

struct HexDumpStyle {
  std::string prefix;
  bool with_offset = false;
  std::size_t row_size = 16;
  std::size_t group_size = 1;
  bool with_text = false;
};

struct Expressions {
  std::vector<Node> nodes;
  std::vector<std::string> strings;
  std::vector<std::vector<NodeId>> lists;
  std::vector<LabelTable> tables;
  std::vector<HexDumpStyle> dumps;
  std::size_t local_count = 0;
};

// `bits` as a value of `type`.
constexpr std::uint64_t convert(std::uint64_t bits, const CType& type) {
  if (type.is_bool) return bits != 0 ? 1 : 0;
  if (type.is_signed) return static_cast<std::uint64_t>(sign_extend(bits, type.size));
  return bits & UINT64_MAX >> (64 - 8 * type.size);
}

}  // namespace sonde
