#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace sonde {

// The user registers that an unwinder may need, in perf's numbering (arch/*/include/uapi/asm/perf_regs.h).
struct RegisterSet {
  enum class Family : std::uint8_t { arm, x86, ppc, s390 };

  // Among a sample's registers.
  std::size_t offset_of(unsigned number) const {
    return 8 * static_cast<std::size_t>(std::popcount(mask & ((std::uint64_t{1} << number) - 1)));
  }

  std::uint64_t mask = 0;
  unsigned stack_pointer = 0;  // A 64-bit kernel gives a 32-bit thread's there too.
  unsigned program_counter = 0;
  Family family{};
};

// `arch` is the kernel's, as `uname -m` prints it. Throws if it is unknown.
RegisterSet user_registers_of(std::string_view arch);

}  // namespace sonde
