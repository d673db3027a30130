#pragma once

#include "host/code/isa/arm/instruction.hpp"
#include "host/code/isa/effects.hpp"

namespace sonde::arm {

// The procedure call standard: r0 to r3, ip and lr are the callee's to change.
constexpr isa::Convention convention{
    .stack_pointer = sp, .result = 0, .clobbered = 0x500f, .stack_at_entry = 0, .saved_by_callee = 0x4ff0};

// `block` is the IT block that it may stand in, and is moved on. A jump through a table is left without targets.
isa::Instruction translate(const ArmInstruction& instruction, InstructionSet set, std::uint32_t address,
                           IfThenBlock& block);

}  // namespace sonde::arm
