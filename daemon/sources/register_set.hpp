#pragma once

#include <cstdint>
#include <string_view>

namespace sonde {

// The user registers that an unwinder may need, in perf's numbering (arch/*/include/uapi/asm/perf_regs.h).
struct RegisterSet {
  std::uint64_t mask = 0;
  unsigned stack_pointer = 0;  // A 64-bit kernel gives a 32-bit thread's there too.
};

// `arch` is the kernel's, as `uname -m` prints it. Throws if it is unknown.
RegisterSet user_registers_of(std::string_view arch);

}  // namespace sonde
