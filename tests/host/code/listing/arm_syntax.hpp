#pragma once

#include "tests/host/code/listing/objdump.hpp"
#include "tests/host/code/listing/words.hpp"

// Reads objdump's text for both kinds of ARM, to say from that alone what an instruction does.
namespace sonde::test {

using Words = std::vector<std::string>;

// Split at the commas outside brackets and braces, without the comment.
Words split_operands(std::string_view text);
// The parts of "[a, b]!" or "{a, b}".
Words inside(std::string_view operand);
// The number after "#".
std::int64_t immediate(const std::string& operand);

// no_register for anything but a general register, and for zero.
using RegisterNamer = isa::Register (*)(std::string_view);

// "r1", "#4", or a register and a shift or extension, from `first` on. It has no base.
isa::Sum second_operand(const Words& operands, std::size_t first, RegisterNamer number_of);

struct Addressing {
  isa::Sum address;
  std::optional<isa::Sum> new_base;
};
// Nothing if no operand is in brackets.
std::optional<Addressing> addressing_of(const Words& operands, RegisterNamer number_of);

// Where `told` has a `forget`, ours may say `number`. Empty if they agree. Offsets are compared modulo the word.
std::string difference(isa::Instruction ours, isa::Instruction told, WordSize word_size);

}  // namespace sonde::test
