#pragma once

#include "host/code/isa/capstone.hpp"
#include "host/code/isa/effects.hpp"

// Capstone's instructions and operands, in the terms of effects.
namespace sonde::isa::x86 {

constexpr Register rax = 0;
constexpr Register rdx = 1;
constexpr Register rcx = 2;
constexpr Register rbx = 3;
constexpr Register rsi = 4;
constexpr Register rdi = 5;
constexpr Register rbp = 6;
constexpr Register rsp = 7;

struct General {
  Register number = no_register;
  unsigned width = 0;  // In bytes.
};

// The general register that Capstone's is, or is a part of.
General general_register(unsigned capstone_register);
General general_register(const cs_x86_op& operand);

Sum address_of(const cs_x86_op& memory, const cs_insn& instruction);

// The loads and stores of its explicit operands, with no targets.
std::vector<Effect> accesses_of(const cs_insn& instruction);

// `instruction` was decoded by `capstone`, with its operands.
Instruction translate(const cs_insn& instruction, csh capstone);

}  // namespace sonde::isa::x86
