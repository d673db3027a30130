#pragma once

#include "host/code/unwind/arm/code_table.hpp"

namespace sonde::arm {

// Finds a program's functions, with the instruction set of each, and settles their instructions in `cells`.
void survey(const ElfFile& program, const ProgramText& text, CodeTable& cells);

}  // namespace sonde::arm
