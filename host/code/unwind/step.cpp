#include "host/code/unwind/step.hpp"

#include <algorithm>

#include <dwarf.h>

namespace sonde::unwind {
namespace {

// No epilogue pops more than this before its table catches up.
constexpr std::uint64_t most_popped_bytes = 1024;

struct CalleeFrame {
  const Isa& isa;
  const Rule& rule;
  const CopiedStack& stack;
  const Registers& registers;
  std::uint64_t cfa = 0;

  std::uint64_t plus(std::uint64_t base, std::int32_t offset) const {
    const auto sum = base + static_cast<std::uint64_t>(std::int64_t{offset});
    return isa.word_size == WordSize::bits32 ? sum & UINT32_MAX : sum;
  }

  UnwoundValue result_of(std::size_t expression) const {
    return evaluate(rule.expressions[expression], registers, stack, cfa);
  }

  // `slot` is the register that was saved there.
  UnwoundValue saved_at(std::uint64_t address, std::optional<std::uint8_t> slot) const {
    // GCC's tables go on naming a slot after the epilogue has popped it. The register then holds its value again.
    const auto depth = registers.values[isa.sp] - address;
    const auto red_zone = rule.keeps_red_zone ? isa.red_zone : 0;
    if (slot && depth > red_zone && depth <= most_popped_bytes && rule.kind == Rule::Kind::called) {
      return value_in(registers, *slot);
    }
    if (const auto word = stack.word_at(address)) return {*word};
    return {0, address < stack.start ? CutReason::lost_register : CutReason::stack_too_short};
  }

  UnwoundValue value_at(RegisterRule place, std::optional<std::uint8_t> slot) const {
    switch (place.kind) {
      case RegisterRule::Kind::in_register:
        return value_in(registers, static_cast<std::size_t>(place.number));
      case RegisterRule::Kind::at_cfa:
        return saved_at(plus(cfa, place.number), slot);
      case RegisterRule::Kind::cfa_plus:
        return {plus(cfa, place.number)};
      case RegisterRule::Kind::at_expression: {
        const auto address = result_of(static_cast<std::size_t>(place.number));
        return address.missing ? address : saved_at(address.number, slot);
      }
      case RegisterRule::Kind::expression:
        return result_of(static_cast<std::size_t>(place.number));
      case RegisterRule::Kind::lost:
        break;
    }
    return {0, CutReason::lost_register};
  }
};

std::optional<std::uint64_t> binary_result(std::uint8_t code, std::uint64_t left, std::uint64_t right,
                                           std::size_t width) {
  const auto signed_left = sign_extend(left, width);
  const auto signed_right = sign_extend(right, width);
  switch (code) {
    case DW_OP_and:
      return left & right;
    case DW_OP_or:
      return left | right;
    case DW_OP_xor:
      return left ^ right;
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_div:
      if (right == 0) return std::nullopt;
      return signed_right == -1 ? 0 - left : static_cast<std::uint64_t>(signed_left / signed_right);
    case DW_OP_mod:
      return right == 0 ? std::nullopt : std::optional{left % right};
    case DW_OP_shl:
      return right < 64 ? left << right : 0;
    case DW_OP_shr:
      return right < 64 ? left >> right : 0;
    case DW_OP_shra:
      return static_cast<std::uint64_t>(signed_left >> std::min<std::uint64_t>(right, 63));
    case DW_OP_eq:
      return left == right;
    case DW_OP_ne:
      return left != right;
    case DW_OP_lt:
      return signed_left < signed_right;
    case DW_OP_le:
      return signed_left <= signed_right;
    case DW_OP_gt:
      return signed_left > signed_right;
    case DW_OP_ge:
      return signed_left >= signed_right;
    default:
      return std::nullopt;
  }
}

// The first failure sticks, and what follows it is harmless.
class Evaluation {
 public:
  Evaluation(const Registers& registers, const CopiedStack& stack, std::uint64_t cfa)
      : registers_{registers}, stack_{stack}, cfa_{cfa}, width_{stack.bytes.abi().word_bytes()} {}

  UnwoundValue run(const Expression& expression) {
    for (std::size_t steps = 0; next_ < expression.size() && !missing_; ++steps) {
      if (steps == most_expression_steps) fail(CutReason::no_rule);
      perform(expression[next_++]);
    }
    const auto result = pop();
    return {result, missing_};
  }

 private:
  void fail(CutReason reason) { missing_ = missing_.value_or(reason); }

  void push(std::optional<std::uint64_t> value, CutReason otherwise = CutReason::no_rule) {
    if (!value) return fail(otherwise);
    if (size_ == values_.size()) return fail(CutReason::no_rule);
    values_[size_++] = width_ == 4 ? *value & UINT32_MAX : *value;
  }

  void push_from(std::uint64_t address, std::size_t size) {
    const auto word = stack_.bytes.unsigned_at(address - stack_.start, size);
    if (!word) return fail(CutReason::stack_too_short);
    if (stack_.is_masked && size != width_) return fail(CutReason::masked);
    const auto value = stack_.checked({*word});
    return value.missing ? fail(*value.missing) : push(*word);
  }

  std::optional<std::uint64_t> peek(std::uint64_t depth) const {
    return depth < size_ ? std::optional{values_[size_ - 1 - static_cast<std::size_t>(depth)]} : std::nullopt;
  }

  std::uint64_t pop() {
    if (size_ != 0) return values_[--size_];
    fail(CutReason::no_rule);
    return 0;
  }

  // Moves the top value down, to be the last of the top `count`.
  void sink(std::size_t count) {
    if (size_ < count) return fail(CutReason::no_rule);
    std::rotate(&values_[size_ - count], &values_[size_ - 1], values_.data() + size_);
  }

  void perform(const ExpressionStep& operation) {
    switch (operation.code) {
      case DW_OP_constu:
        return push(operation.operand);
      case DW_OP_call_frame_cfa:
        return push(cfa_);
      case DW_OP_bregx: {
        const auto value = stack_.checked(value_in(registers_, operation.slot));
        return value.missing ? fail(*value.missing) : push(value.number + operation.operand);
      }
      case DW_OP_deref_size:
        return push_from(pop(), static_cast<std::uint8_t>(operation.operand));
      case DW_OP_pick:
        return push(peek(operation.operand));
      case DW_OP_drop:
        pop();
        return;
      case DW_OP_swap:
        return sink(2);
      case DW_OP_rot:
        return sink(3);
      case DW_OP_plus_uconst:
        return push(pop() + operation.operand);
      case DW_OP_neg:
        return push(0 - pop());
      case DW_OP_not:
        return push(~pop());
      case DW_OP_abs: {
        const auto value = pop();
        return push(sign_extend(value, width_) < 0 ? 0 - value : value);
      }
      case DW_OP_bra:
      case DW_OP_skip:
        if (operation.code == DW_OP_skip || pop() != 0) next_ = static_cast<std::size_t>(operation.operand);
        return;
      case DW_OP_nop:
        return;
      default: {
        const auto right = pop();
        return push(binary_result(operation.code, pop(), right, width_));
      }
    }
  }

  const Registers& registers_;
  const CopiedStack& stack_;
  std::uint64_t cfa_;
  std::size_t width_;
  std::array<std::uint64_t, 16> values_{};
  std::size_t size_ = 0;
  std::size_t next_ = 0;
  std::optional<CutReason> missing_;
};

}  // namespace

std::optional<CutReason> step(const Isa& isa, const Rule& rule, const CopiedStack& stack, Registers& registers) {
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
      rule.return_address.kind == RegisterRule::Kind::in_register && return_address.number != before.values[isa.pc];
  const bool stays = sp == before.values[isa.sp] && (has_link || has_copy);
  return sp > before.values[isa.sp] || stays ? std::nullopt : std::optional{CutReason::no_progress};
}

UnwoundValue evaluate(const Expression& expression, const Registers& registers, const CopiedStack& stack,
                      std::uint64_t cfa) {
  return Evaluation{registers, stack, cfa}.run(expression);
}

}  // namespace sonde::unwind
