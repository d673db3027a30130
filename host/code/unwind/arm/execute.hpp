#pragma once

#include "host/code/unwind/arm/frame_state.hpp"
#include "host/code/unwind/arm/program_text.hpp"

namespace sonde::arm {

// What running one instruction showed, besides the new state.
struct Consequences {
  std::optional<RegisterValue> jump;     // What it put in the PC, unless it is a call or a direct branch.
  std::optional<std::uint32_t> literal;  // The address in the code that it read.
  bool is_absurd = false;                // No compiler would do this in this state.
};

// What an instruction at `pointer` reads from a register.
RegisterValue operand(const FrameState& state, Register number, std::uint32_t pointer);

// Applies an instruction whose condition holds. Calls and system calls are left to the caller.
Consequences execute(const ArmInstruction& instruction, std::uint32_t pointer, const ProgramText& text,
                     FrameState& state);

}  // namespace sonde::arm
