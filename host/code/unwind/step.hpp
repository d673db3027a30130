#pragma once

#include "common/abi/masked_word.hpp"
#include "host/code/unwind/isa.hpp"

namespace sonde::unwind {

// A value, or the reason why it is unknown.
struct UnwoundValue {
  std::uint64_t number = 0;
  std::optional<CutReason> missing = std::nullopt;
};

// The copied part of a thread's stack.
struct CopiedStack {
  std::uint64_t start = 0;
  TargetReader bytes;
  bool is_masked = false;  // And so are the registers.

  std::optional<std::uint64_t> word_at(std::uint64_t address) const {
    return bytes.unsigned_at(address - start, bytes.abi().word_bytes());
  }
  // For a value that came from the copy or its registers, and is about to be relied on.
  UnwoundValue checked(UnwoundValue value) const {
    if (value.missing || !is_masked || !masked_word::matches(value.number)) return value;
    return {0, value.number == masked_word::anonymous_code ? CutReason::anonymous_code : CutReason::masked};
  }
};

inline UnwoundValue value_in(const Registers& registers, std::size_t slot) {
  if ((registers.known & slot_bit(slot)) != 0) return {registers.values[slot]};
  return {0, (registers.uncopied & slot_bit(slot)) != 0 ? CutReason::stack_too_short : CutReason::lost_register};
}

// Replaces a frame's registers by its caller's. The program counter becomes the return address, not yet checked.
// If it gives a reason, the registers are of no further use.
std::optional<CutReason> step(const Isa& isa, const Rule& rule, const CopiedStack& stack, Registers& registers);

// Real expressions have about ten operations.
constexpr std::size_t most_expression_steps = 256;

// Runs a DWARF expression in the stack's word size. One that is malformed or runs too long gives no_rule.
UnwoundValue evaluate(const Expression& expression, const Registers& registers, const CopiedStack& stack,
                      std::uint64_t cfa);

}  // namespace sonde::unwind
