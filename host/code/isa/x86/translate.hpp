#pragma once

#include "host/code/isa/capstone.hpp"
#include "host/code/isa/effects.hpp"

namespace sonde::isa::x86 {

// `instruction` was decoded by `capstone`, with its operands.
Instruction translate(const cs_insn& instruction, csh capstone);

}  // namespace sonde::isa::x86
