#pragma once

#include <functional>

#include "host/code/symbols/symbolizer.hpp"
#include "host/code/unwind/arm/code_map.hpp"
#include "host/code/unwind/arm/frame_layout.hpp"
#include "host/code/unwind/step.hpp"

// What only ARM32 needs, besides its tables.
namespace sonde::unwind {

Rule rule_of(const arm::FrameLayout& layout);

// Whether a row of CFI still describes a frame that the code has taken down. Clang describes no epilogue on ARM32, and
// GCC leaves out the first step of freeing a large frame.
bool lags_behind(const Rule& table, const Rule& code);

// Whether an entry of .ARM.exidx describes another frame than the code has during a call. An entry reaches to the next
// one, so it also covers functions without any that follow it in a section, as when LTO mixes C with C++.
bool is_of_another_function(const Rule& table, const Rule& code);

// For the two pages of code that the kernel maps with no ELF image. Null for other code, or where it is not certain.
const Rule* kuser_helper_rule(std::uint64_t address);
const Rule& sigpage_rule(const CopiedStack& stack, std::uint64_t sp);

// The function that the call before `return_address` goes to, with its Thumb bit, if the call names it.
std::optional<std::uint64_t> direct_callee(const ElfFile& program, std::uint64_t return_address);

// Whether the code from the start of `function` to `address` builds just the frame that `rule` describes, and has not
// begun to take it down.
bool frame_stands(const ElfFile& program, std::uint64_t function, std::uint64_t address, const Rule& rule);

// On ARM32 a thread's first floating-point instruction after a switch traps, and runs when the kernel has loaded the
// thread's registers. For most of that time the saved program counter is past the instruction, or for Thumb in its
// middle (arch/arm/kernel/entry-armv.S __und_usr, arch/arm/vfp/vfphw.S).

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
