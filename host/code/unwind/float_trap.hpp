#pragma once

#include <functional>

#include "host/code/symbols/symbolizer.hpp"
#include "host/code/unwind/arm/code_map.hpp"

// On ARM32 a thread's first floating-point instruction after a switch traps, and runs when the kernel has loaded the
// thread's registers. For most of that time the saved program counter is past the instruction, or for Thumb in its
// middle (arch/arm/kernel/entry-armv.S __und_usr, arch/arm/vfp/vfphw.S).
namespace sonde::unwind {

// What the code shows of a saved program counter.
struct FloatTrap {
  // Back to an instruction that it is in the middle of (2), or to one that can trap and moves the stack pointer (4).
  std::uint8_t distance = 0;
  bool may_trap_too = false;  // The instruction at the address, to which the kernel sets it back before it returns.
};

// Asks for the code map, which is costly, only if the bytes nearby look like such an instruction.
FloatTrap float_trap_at(const ElfFile& program, std::uint64_t address,
                        const std::function<const arm::CodeMap&()>& code_map);

// Whether the kernel's frames are those of that trap. Nothing if they have no names.
std::optional<bool> is_in_float_trap(std::span<const StackFrame> frames, Symbolizer& symbolizer,
                                     const Machine& machine);

}  // namespace sonde::unwind
