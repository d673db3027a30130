#include "host/code/unwind/arm/execute.hpp"

namespace sonde::arm {
namespace {

using Kind = RegisterValue::Kind;

class Execution {
 public:
  Execution(const ArmInstruction& instruction, std::uint32_t pointer, const ProgramText& text, FrameState& state)
      : instruction_{instruction},
        pointer_{pointer},
        text_{text},
        state_{state},
        source_{operand(state, instruction.source, pointer)},
        index_{operand(state, instruction.index, pointer)} {}

  Consequences run() {
    switch (instruction_.operation) {
      case Operation::set:
        assign(instruction_.destination, RegisterValue::constant(instruction_.value));
        break;
      case Operation::set_top:
        assign(instruction_.destination, with_top(operand(state_, instruction_.destination, pointer_)));
        break;
      case Operation::add:
      case Operation::subtract:
        effect_.is_absurd = source_.is(Kind::spent);
        assign(instruction_.destination, sum());
        break;
      case Operation::compare:
        if (instruction_.source < pc && instruction_.source != sp && !source_.concerns_frame()) {
          state_[instruction_.source] = {Kind::at_most, instruction_.value};
        }
        break;
      case Operation::exchange:
        assign(pc, source_);
        break;
      case Operation::load:
      case Operation::store:
        transfer();
        break;
      default:
        forget_written();
    }
    if (instruction_.changes(sp)) state_.drop_freed_slots();
    if (effect_.jump && effect_.jump->is(Kind::spent)) effect_.is_absurd = true;
    return effect_;
  }

 private:
  void assign(Register number, RegisterValue value) {
    if (number == pc) {
      effect_.jump = value;
    } else {
      state_[number] = value;
    }
  }

  void forget_written() {
    for (unsigned rest = instruction_.writes; rest != 0; rest &= rest - 1) {
      assign(static_cast<Register>(std::countr_zero(rest)), {});
    }
  }

  RegisterValue with_top(RegisterValue low) const {
    return low.is(Kind::constant) ? RegisterValue::constant(instruction_.value << 16 | (low.number & 0xffff))
                                  : RegisterValue{};
  }

  static RegisterValue plus(RegisterValue value, std::uint32_t amount) {
    if (amount == 0) return value;
    return value.is(Kind::stack) || value.is(Kind::constant) ? RegisterValue{value.kind, value.number + amount}
                                                             : RegisterValue{};
  }

  RegisterValue sum() const {
    if (instruction_.index == no_register) return plus(source_, instruction_.value);
    const bool adds = instruction_.operation == Operation::add;
    const auto is_table_sum = [](RegisterValue entry, RegisterValue base) {
      return entry.is(Kind::table_entry) && base == RegisterValue::constant(entry.number);
    };
    if (adds && instruction_.shift == 0 && (is_table_sum(source_, index_) || is_table_sum(index_, source_))) {
      return {Kind::table_sum, source_.number};
    }
    // A constant is followed along one path only, so it may size a frame only where there can be no alloca.
    const bool sizes_frame = instruction_.destination == sp && !state_.has_frame_pointer();
    if (!index_.is(Kind::constant) || !(source_.is(Kind::constant) || (source_.is(Kind::stack) && sizes_frame))) {
      return {};
    }
    const auto amount = index_.number << instruction_.shift;
    return plus(source_, adds ? amount : 0 - amount);
  }

  RegisterValue loaded_word(RegisterValue address) const {
    if (address.is(Kind::stack)) return state_.saved_at(address.number);
    if (address.is(Kind::constant)) {
      const auto literal = text_.data_at(address.number, 4);
      return literal ? RegisterValue::constant(*literal) : RegisterValue{};
    }
    const bool reads_table = source_.is(Kind::constant) && instruction_.adds_index() && instruction_.shift == 2;
    return reads_table ? RegisterValue{Kind::table_entry, source_.number} : RegisterValue{};
  }

  void transfer() {
    // A caller's registers are of no use. After a prologue, they may be variables that this path does not set.
    effect_.is_absurd = (source_.is(Kind::original) || index_.is(Kind::original)) && !state_.has_saved_link();
    const bool has_index = instruction_.index != no_register;
    const RegisterValue address = has_index ? RegisterValue{} : plus(source_, instruction_.value);
    if (instruction_.operation == Operation::store) store_words(address);
    forget_written();
    if (instruction_.step != 0) assign(instruction_.source, plus(source_, instruction_.step));
    if (instruction_.operation == Operation::store) return;
    if (address.is(Kind::constant) && text_.data_at(address.number, 1)) effect_.literal = address.number;
    for (unsigned i = 0; i < instruction_.word_count; ++i)
      assign(instruction_.word(i), loaded_word(plus(address, 4 * i)));
  }

  void store_words(RegisterValue address) {
    // Through any other register, the address may hold only for the first round of a loop.
    if (instruction_.source != sp || !address.is(Kind::stack)) return;
    const bool has_frame = state_.has_saved_link() || state_[lr].is(Kind::spent);
    state_.overwrite(address.number, instruction_.bytes);
    for (unsigned i = 0; i < instruction_.word_count; ++i) {
      const RegisterValue value = operand(state_, instruction_.word(i), pointer_);
      const bool pushes = instruction_.changes(sp);
      const bool opens_second_frame = instruction_.word(i) == lr && !value.is(Kind::original) && has_frame;
      if (pushes && opens_second_frame) effect_.is_absurd = true;
      // A frame of the old procedure call standard holds the caller's stack pointer too.
      const bool is_old_sp = pushes && instruction_.word(i) == 12 && value == RegisterValue{Kind::stack, 0};
      if (value.is(Kind::original) || is_old_sp) state_.save(address.number + 4 * i, value);
    }
  }

  const ArmInstruction& instruction_;
  std::uint32_t pointer_;
  const ProgramText& text_;
  FrameState& state_;
  RegisterValue source_;
  RegisterValue index_;
  Consequences effect_;
};

}  // namespace

RegisterValue operand(const FrameState& state, Register number, std::uint32_t pointer) {
  if (number < pc) return state[number];
  if (number != pc) return {};
  return RegisterValue::constant(without_thumb_bit(pointer) + (set_of(pointer) == InstructionSet::thumb ? 4 : 8));
}

Consequences execute(const ArmInstruction& instruction, std::uint32_t pointer, const ProgramText& text,
                     FrameState& state) {
  return Execution{instruction, pointer, text, state}.run();
}

}  // namespace sonde::arm
