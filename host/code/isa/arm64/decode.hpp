#pragma once

#include "host/code/isa/effects.hpp"

namespace sonde::arm64 {

constexpr isa::Register sp = 31;

// x0 to x18 and x30 are the callee's to change.
constexpr isa::Convention convention{
    .stack_pointer = sp, .result = 0, .clobbered = 0x4007'ffff, .stack_at_entry = 0, .saved_by_callee = 0x7ff8'0000};

// For what ARMv8.0 defines, and the returns that authenticate. Nothing for most else, but what it gives for an
// encoding that no assembler would make has no meaning.
std::optional<isa::Instruction> decode(std::uint32_t bits, std::uint64_t address);

}  // namespace sonde::arm64
