#include "host/code/unwind/step.hpp"

#include "host/code/unwind/expression.hpp"

namespace sonde::unwind {
namespace {

// No epilogue pops more than this before its table catches up.
constexpr std::uint64_t most_popped_bytes = 1024;

struct CalleeFrame {
  const Isa& isa;
  const Rule& rule;
  const StackCopy& stack;
  const Registers& registers;
  std::uint64_t cfa = 0;

  std::uint64_t plus(std::uint64_t base, std::int32_t offset) const {
    const auto sum = base + static_cast<std::uint64_t>(std::int64_t{offset});
    return isa.word_size == WordSize::bits32 ? sum & UINT32_MAX : sum;
  }

  Value result_of(std::size_t expression) const {
    return evaluate(rule.expressions[expression], registers, stack, cfa);
  }

  // `slot` is the register that was saved there.
  Value saved_at(std::uint64_t address, std::optional<std::uint8_t> slot) const {
    // GCC's tables go on naming a slot after the epilogue has popped it. The register then holds its value again.
    const auto depth = registers.values[isa.sp] - address;
    const auto red_zone = rule.keeps_red_zone ? isa.red_zone : 0;
    if (slot && depth > red_zone && depth <= most_popped_bytes && rule.kind == Rule::Kind::called) {
      return value_in(registers, *slot);
    }
    if (const auto word = stack.word_at(address)) return {*word};
    return {0, address < stack.start ? CutReason::lost_register : CutReason::stack_too_short};
  }

  Value value_at(Place place, std::optional<std::uint8_t> slot) const {
    switch (place.kind) {
      case Place::Kind::in_register:
        return value_in(registers, static_cast<std::size_t>(place.number));
      case Place::Kind::at_cfa:
        return saved_at(plus(cfa, place.number), slot);
      case Place::Kind::cfa_plus:
        return {plus(cfa, place.number)};
      case Place::Kind::at_expression: {
        const auto address = result_of(static_cast<std::size_t>(place.number));
        return address.missing ? address : saved_at(address.number, slot);
      }
      case Place::Kind::expression:
        return result_of(static_cast<std::size_t>(place.number));
      case Place::Kind::lost:
        break;
    }
    return {0, CutReason::lost_register};
  }
};

}  // namespace

std::optional<CutReason> step(const Isa& isa, const Rule& rule, const StackCopy& stack, Registers& registers) {
  const Registers before = registers;
  CalleeFrame frame{isa, rule, stack, before};
  const bool is_signal = rule.kind == Rule::Kind::signal;
  auto base =
      rule.cfa_expression ? frame.result_of(*rule.cfa_expression) : stack.checked(value_in(before, rule.cfa_slot));
  // The mask hides the address of a stack other than the handler's. All that matters is that it was not copied.
  const auto other_stack = stack.start + stack.bytes.bytes().size() + 2 * most_popped_bytes;
  if (is_signal && rule.cfa_expression && base.missing == CutReason::masked) base = {other_stack};
  if (base.missing) return base.missing;
  frame.cfa = frame.plus(base.number, rule.cfa_offset);
  const auto return_address = frame.value_at(rule.return_address, isa.link);
  if (return_address.missing) return return_address.missing;

  registers.known &= isa.callee_saved;
  registers.uncopied &= isa.callee_saved;
  for (const auto& saved : rule.saved) {
    const auto value = frame.value_at(saved.place, saved.slot);
    registers.known &= ~slot_bit(saved.slot);
    registers.uncopied &= ~slot_bit(saved.slot);
    if (!value.missing) registers.set(saved.slot, value.number);
    if (value.missing == CutReason::stack_too_short) registers.uncopied |= slot_bit(saved.slot);
  }
  if (const auto missing = value_in(registers, isa.sp).missing) {
    if (is_signal && !rule.cfa_expression) return missing;  // Its CFA is only the frame's place.
    registers.set(isa.sp, frame.plus(frame.cfa, -isa.cfa_bias));
  }
  if (const auto masked = stack.checked({registers.values[isa.sp]}).missing) {
    if (!is_signal) return masked;
    registers.set(isa.sp, other_stack);
  }
  registers.set(isa.pc, return_address.number);
  if (is_signal) return std::nullopt;  // The handler may have had a stack of its own.

  // A function can do without a frame only while a register holds its return address.
  const auto sp = registers.values[isa.sp];
  const bool has_link = isa.link && (before.known & slot_bit(*isa.link)) != 0;  // Only if it was interrupted.
  const bool has_copy =
      rule.return_address.kind == Place::Kind::in_register && return_address.number != before.values[isa.pc];
  const bool stays = sp == before.values[isa.sp] && (has_link || has_copy);
  return sp > before.values[isa.sp] || stays ? std::nullopt : std::optional{CutReason::no_progress};
}

}  // namespace sonde::unwind
