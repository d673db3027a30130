#pragma once

#include "host/code/unwind/arm/code_table.hpp"

namespace sonde::arm {

// A switch statement's table.
struct JumpTable {
  std::uint32_t address = 0;
  std::uint32_t data_bytes = 0;        // None if it is made of branch instructions.
  std::vector<std::uint32_t> targets;  // With the Thumb bit. Empty if the jump goes through no such table.
  bool is_doubtful = false;            // Its length is a guess, so its last entries may be code.
};

// The table that follows the jump at `pointer`. `jump` is what the instruction puts in the PC.
JumpTable find_jump_table(const ArmInstruction& instruction, std::uint32_t pointer, RegisterValue jump,
                          const FrameState& state, const ProgramText& text, const CodeTable& cells);

}  // namespace sonde::arm
