#include "host/code/unwind/float_trap.hpp"

#include <algorithm>
#include <array>

#include "host/code/unwind/arm/program_text.hpp"
#include "host/code/unwind/idiom.hpp"

namespace sonde::unwind {
namespace {

// Bit 0 of `pointer` is the Thumb bit.
bool is_vfp_or_neon(const ElfFile& program, std::uint32_t pointer) {
  const auto address = arm::without_thumb_bit(pointer);
  const auto order = arm::code_order_of(program);
  const auto part = [&](std::uint32_t offset, std::size_t size) {
    return code_at(program, address + offset, size, order).value_or(0);
  };
  const bool is_thumb = pointer != address;
  const auto bits = is_thumb ? part(0, 2) << 16 | part(2, 2) : part(0, 4);
  const auto top = bits >> 24;
  if (is_thumb ? top == 0xef || top == 0xff || (top == 0xf9 && (bits >> 20 & 1) == 0)
               : top == 0xf2 || top == 0xf3 || (top == 0xf4 && (bits >> 20 & 1) == 0)) {
    return true;
  }
  // Coprocessors 10 and 11.
  return (!is_thumb || top >= 0xe0) && (top & 15) >= 0xc && (top & 15) <= 0xe && (bits & 0xe00) == 0xa00;
}

bool traps_and_moves_stack(const ElfFile& program, std::uint32_t pointer) {
  if (!is_vfp_or_neon(program, pointer)) return false;
  const auto address = arm::without_thumb_bit(pointer);
  return decode(arm::set_of(pointer), program.bytes_from(address), arm::code_order_of(program), address)
      .changes(arm::sp);
}

}  // namespace

FloatTrap float_trap_at(const ElfFile& program, std::uint64_t address,
                        const std::function<const arm::CodeMap&()>& code_map) {
  const auto pc = static_cast<std::uint32_t>(address);
  if (is_vfp_or_neon(program, (pc - 2) | 1) && code_map().instruction_at(pc - 2) == ((pc - 2) | 1)) return {2, false};
  for (const std::uint32_t thumb_bit : {0U, 1U}) {
    const auto earlier = (pc - 4) | thumb_bit;
    if (!traps_and_moves_stack(program, earlier)) continue;
    // Where the code was not explored, the bytes are all that there is to go by.
    const auto known = code_map().instruction_at(pc - 4);
    if (known ? known == earlier : !code_map().instruction_at(pc - 2)) {
      return {4, is_vfp_or_neon(program, pc | thumb_bit)};
    }
  }
  return {};
}

std::optional<bool> is_in_float_trap(std::span<const StackFrame> frames, Symbolizer& symbolizer,
                                     const Machine& machine) {
  using namespace std::string_view_literals;
  // These run before the program counter is set back. The chain ends there, or in the way back to user space.
  constexpr std::array trap_names{"__und_usr"sv,         "call_fpe"sv,          "do_vfp"sv,
                                  "vfp_entry"sv,         "vfp_support_entry"sv, "vfp_reload_hw"sv,
                                  "vfp_hw_state_valid"sv};
  std::optional<bool> in_trap;
  for (const auto& frame : frames) {
    if (frame.mode != CpuMode::kernel) break;
    const auto name = symbolizer.name(locate(machine, std::nullopt, frame.mode, frame.instruction())).symbol;
    if (!name) continue;
    // From Linux 6.5 the counter is set back first, and C code of the same names is then called from here.
    if (*name == "do_undefinstr") return false;
    in_trap = in_trap == true || std::ranges::any_of(trap_names, [&](auto start) { return name->starts_with(start); });
  }
  return in_trap;
}

}  // namespace sonde::unwind
