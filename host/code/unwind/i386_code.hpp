#pragma once

#include "host/code/unwind/isa.hpp"

namespace sonde::unwind {

// Follows i386 code from `address` to a return, and gives what that does to the stack. It is there for the vdso, which
// Linux compiles without CFI. It knows only integer instructions, and takes every call to return.
std::optional<Rule> follow_i386_code(const ElfFile& program, std::uint64_t address);

}  // namespace sonde::unwind
