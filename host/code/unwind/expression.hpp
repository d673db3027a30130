#pragma once

#include "host/code/unwind/step.hpp"

namespace sonde::unwind {

// Real expressions have about ten operations.
constexpr std::size_t most_expression_steps = 256;

// Runs a DWARF expression in the stack's word size. One that is malformed or runs too long gives no_rule.
Value evaluate(const Expression& expression, const Registers& registers, const StackCopy& stack, std::uint64_t cfa);

}  // namespace sonde::unwind
