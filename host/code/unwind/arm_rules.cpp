#include "host/code/unwind/arm_rules.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "host/code/isa/arm/instruction.hpp"
#include "host/code/unwind/arm/program_text.hpp"
#include "host/code/unwind/isa.hpp"

namespace sonde::unwind {
namespace {

constexpr std::uint64_t longest_checked_function = 1 << 14;

RegisterRule place_of(arm::SavedRegister saved) {
  if (saved.place == arm::SavedRegister::Place::on_stack) return RegisterRule::at_cfa(saved.at);
  if (saved.place == arm::SavedRegister::Place::lost) return {};
  return RegisterRule::in_register(static_cast<std::size_t>(saved.at));
}

// How far an instruction raises the stack pointer. Nothing if that is no constant.
std::optional<std::int32_t> rise_by(const arm::ArmInstruction& instruction) {
  if (!instruction.changes(arm::sp)) return 0;
  if (instruction.source != arm::sp || instruction.index != arm::no_register) return std::nullopt;
  return static_cast<std::int32_t>(instruction.operation == arm::Operation::add ? instruction.value : instruction.step);
}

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

Rule rule_of(const arm::FrameLayout& layout) {
  if (layout.kind == arm::FrameLayout::Kind::thread_entry) return Rule::thread_entry(UnwindMethod::code);
  Rule rule;
  rule.method = UnwindMethod::code;
  rule.cfa_slot = layout.cfa_register;
  rule.cfa_offset = layout.cfa_offset;
  rule.return_address = place_of(layout.registers[arm::lr]);
  for (std::uint8_t slot = 4; slot <= 11; ++slot) {
    const auto place = place_of(layout.registers[slot]);
    if (place != RegisterRule::in_register(slot)) rule.saved.push_back({slot, place});
  }
  return rule;
}

bool lags_behind(const Rule& table, const Rule& code) {
  if (table.kind != Rule::Kind::called || code.kind != Rule::Kind::called || table.cfa_expression) return false;
  if (table.cfa_slot == code.cfa_slot) return table.cfa_offset > code.cfa_offset;
  const bool is_restored = std::ranges::find(code.saved, table.cfa_slot, &Saved::slot) == code.saved.end();
  return table.cfa_slot >= 4 && table.cfa_slot <= 11 && is_restored;
}

bool is_of_another_function(const Rule& table, const Rule& code) {
  if (table.kind != Rule::Kind::called || code.kind != Rule::Kind::called || table.cfa_expression) return false;
  return table.cfa_slot == code.cfa_slot ? table.cfa_offset != code.cfa_offset : lags_behind(table, code);
}

// Only __kuser_cmpxchg64 has a frame. Where it ends depends on the kernel's build (arch/arm/kernel/entry-armv.S).
const Rule* kuser_helper_rule(std::uint64_t address) {
  static const Rule leaf = arm_isa().leaf_rule(UnwindMethod::stub);
  static const Rule with_frame = [] {
    Rule rule = arm_isa().leaf_rule(UnwindMethod::stub, 16);
    for (std::uint8_t slot = 4; slot <= 7; ++slot) rule.saved.push_back({slot, RegisterRule::at_cfa((slot - 8) * 4)});
    return rule;
  }();
  if (address == 0xffff'0f60 || (address >= 0xffff'0fa0 && address < 0xffff'1000)) return &leaf;
  return address > 0xffff'0f60 && address <= 0xffff'0f88 ? &with_frame : nullptr;
}

// The trampolines lie at a random offset, but a frame without siginfo opens with a mark (arch/arm/kernel/signal.c).
const Rule& sigpage_rule(const CopiedStack& stack, std::uint64_t sp) {
  static const Rule plain = arm_signal_rule(false);
  static const Rule with_info = arm_signal_rule(true);
  return stack.word_at(sp) == 0x5ac3'c35aU ? plain : with_info;
}

std::optional<std::uint64_t> direct_callee(const ElfFile& program, std::uint64_t return_address) {
  const auto pointer = static_cast<std::uint32_t>(return_address);
  const auto address = arm::without_thumb_bit(pointer) - 4;
  const auto call = decode(arm::set_of(pointer), program.bytes_from(address), arm::code_order_of(program), address);
  return call.operation == arm::Operation::call ? std::optional<std::uint64_t>{call.value} : std::nullopt;
}

bool frame_stands(const ElfFile& program, std::uint64_t function, std::uint64_t address, const Rule& rule) {
  const auto set = arm::set_of(static_cast<std::uint32_t>(function));
  const auto order = arm::code_order_of(program);
  auto at = arm::without_thumb_bit(static_cast<std::uint32_t>(function));
  if (address - at > longest_checked_function || rule.cfa_expression) return false;
  const bool has_frame_pointer = rule.cfa_slot != arm::sp;
  std::int64_t size = 0;
  bool is_pointer_set = false;
  bool is_leaving = false;
  while (at < address) {
    const auto instruction = decode(set, program.bytes_from(at), order, at);
    if (instruction.size == 0 || at > UINT32_MAX - 4) return false;
    at += instruction.size;
    const auto rise = rise_by(instruction);
    if (!rise && !has_frame_pointer) return false;
    if (rise.value_or(0) < 0) size -= *rise;
    if (instruction.changes(rule.cfa_slot) && has_frame_pointer) {
      is_leaving = is_leaving || std::exchange(is_pointer_set, true);
    }
    if (rise > 0) is_leaving = true;
    const auto operation = instruction.operation;
    if (instruction.changes(arm::pc) || operation == arm::Operation::exchange || operation == arm::Operation::branch) {
      is_leaving = false;
    }
  }
  return at == address && !is_leaving && (has_frame_pointer ? is_pointer_set : size == rule.cfa_offset);
}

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
