#pragma once

#include "host/code/unwind/isa.hpp"

namespace sonde::unwind {

// The rule that .ARM.exidx and .ARM.extab give the function that holds `address`. It describes the function's body,
// and not its prologue or epilogue. Nothing for CANTUNWIND, which only says that the function came without a table.
std::optional<Rule> exidx_rule_at(const ElfFile& program, std::uint64_t address);

}  // namespace sonde::unwind
