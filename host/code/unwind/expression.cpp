#include "host/code/unwind/expression.hpp"

#include <algorithm>

#include <dwarf.h>

namespace sonde::unwind {
namespace {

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
  Evaluation(const Registers& registers, const StackCopy& stack, std::uint64_t cfa)
      : registers_{registers}, stack_{stack}, cfa_{cfa}, width_{stack.bytes.abi().word_bytes()} {}

  Value run(const Expression& expression) {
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

  void perform(const Operation& operation) {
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
  const StackCopy& stack_;
  std::uint64_t cfa_;
  std::size_t width_;
  std::array<std::uint64_t, 16> values_{};
  std::size_t size_ = 0;
  std::size_t next_ = 0;
  std::optional<CutReason> missing_;
};

}  // namespace

Value evaluate(const Expression& expression, const Registers& registers, const StackCopy& stack, std::uint64_t cfa) {
  return Evaluation{registers, stack, cfa}.run(expression);
}

}  // namespace sonde::unwind
