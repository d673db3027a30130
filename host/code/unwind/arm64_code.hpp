#pragma once

#include "host/code/unwind/isa.hpp"

namespace sonde::unwind {

// Follows arm64 code from `address` to a return, and gives what that does to the stack. It is there for the vdso,
// which Linux links without CFI. Nothing if no path tells.
std::optional<Rule> follow_arm64_code(const ElfFile& program, std::uint64_t address);

}  // namespace sonde::unwind
