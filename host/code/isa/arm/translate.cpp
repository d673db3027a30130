#include "host/code/isa/arm/translate.hpp"

#include <algorithm>

namespace sonde::arm {
namespace {

class ArmTranslation {
 public:
  ArmTranslation(const ArmInstruction& instruction, std::uint32_t pc_value)
      : instruction_{instruction}, pc_value_{pc_value} {}

  isa::Instruction run() {
    add_effects();
    forget_the_rest();
    if (result_.effects.size() == 1)
      result_.effects[0].factors = {general(instruction_.factors[0]), general(instruction_.factors[1])};
    set_flow();
    result_.is_padding = instruction_.operation == Operation::padding;
    return std::move(result_);
  }

 private:
  using Kind = isa::Effect::Kind;

  static isa::Register general(Register number) { return number < pc ? number : isa::no_register; }

  // source + offset, and the index if that is wanted.
  isa::Sum sum(std::uint32_t offset, bool with_index) const {
    isa::Sum result{.base = general(instruction_.source), .offset = static_cast<std::int32_t>(offset)};
    if (instruction_.source == pc) result.offset = pc_value_ + offset;
    if (!with_index || instruction_.index == no_register) return result;
    const bool subtracts = instruction_.index_use.is_subtracted || instruction_.meaning() == Operation::subtract;
    const auto scale = instruction_.index_use.is_scrambled ? 0 : std::int64_t{subtracts ? -1 : 1} << instruction_.shift;
    if (instruction_.index == pc) {
      result.offset = static_cast<std::uint32_t>(result.offset) + pc_value_ * static_cast<std::uint32_t>(scale);
    } else {
      result.index = instruction_.index;
      result.scale = scale;
    }
    return result;
  }

  bool is_told(Register number) const {
    return std::ranges::any_of(result_.effects, [&](const isa::Effect& effect) {
      return effect.target == number && effect.kind != Kind::store;
    });
  }

  void assign(Kind kind, Register target, isa::Sum value = {}) {
    if (target < pc && !is_told(target)) result_.effects.push_back({kind, target, value});
  }

  void access(Kind kind, Register target, std::uint32_t offset, std::uint16_t size) {
    const auto address = sum(instruction_.value + offset, !instruction_.index_use.is_step);
    result_.effects.push_back({kind, general(target), address, size, instruction_.float_bytes != 0});
  }

  void transfer(Kind kind) {
    if (const unsigned size = instruction_.float_bytes; size != 0) {
      for (unsigned at = 0; at + size <= instruction_.bytes; at += size)
        access(kind, no_register, at, instruction_.float_bytes);
    } else if (instruction_.word_count == 0) {
      access(kind, instruction_.destination, 0, instruction_.bytes);
    }
    for (unsigned i = 0; i < instruction_.word_count; ++i) access(kind, instruction_.word(i), 4 * i, 4);
    const bool steps = instruction_.step != 0 || instruction_.index != no_register;
    if (steps && instruction_.changes(instruction_.source)) {
      assign(Kind::set, instruction_.source, sum(instruction_.step, true));
    }
  }

  void add_effects() {
    const Register destination = instruction_.destination;
    switch (instruction_.meaning()) {
      case Operation::set:
        return assign(Kind::set, destination, {.offset = instruction_.value});
      case Operation::set_top:
        return assign(Kind::set_high, destination, {.offset = instruction_.value});
      case Operation::add:
      case Operation::subtract:
        return assign(Kind::set, destination, sum(instruction_.value, true));
      case Operation::thread_pointer:
        return assign(Kind::set, destination, {.base = isa::thread_pointer});
      case Operation::load:
        return transfer(Kind::load);
      case Operation::store:
        return transfer(Kind::store);
      case Operation::prefetch:
      case Operation::table_branch:
        return access(Kind::load, no_register, 0, instruction_.bytes);
      case Operation::system_call:
        return assign(Kind::forget, 0);
      default:
        return;
    }
  }

  void forget_the_rest() {
    const unsigned written = instruction_.operation == Operation::invalid ? 0x7fff : instruction_.writes;
    for (unsigned rest = written; rest != 0; rest &= rest - 1) {
      const auto number = static_cast<Register>(std::countr_zero(rest));
      const bool is_status = instruction_.detail == Operation::store && number != instruction_.source;
      assign(is_status || instruction_.detail == Operation::number ? Kind::number : Kind::forget, number);
    }
  }

  bool returns() const {
    if (instruction_.operation == Operation::load) {
      return instruction_.word_count > 1 || (instruction_.source == sp && instruction_.changes(sp));
    }
    return instruction_.source == lr && instruction_.index == no_register;
  }

  void set_flow() {
    switch (instruction_.operation) {
      case Operation::branch:
      case Operation::branch_if_zero:
      case Operation::call:
        result_.flow = instruction_.operation == Operation::call ? isa::Flow::call : isa::Flow::jump;
        result_.targets = {instruction_.value & ~1U};
        result_.may_skip = instruction_.operation == Operation::branch_if_zero;
        return;
      case Operation::call_register:
        result_.flow = isa::Flow::call;
        return;
      case Operation::table_branch:
        result_.flow = isa::Flow::jump;
        return;
      case Operation::trap:
        result_.flow = isa::Flow::stop;
        return;
      default:
        if (instruction_.operation != Operation::exchange && !instruction_.changes(pc)) return;
        result_.flow = returns() ? isa::Flow::leave : isa::Flow::jump;
    }
  }

  const ArmInstruction& instruction_;
  std::uint32_t pc_value_;
  isa::Instruction result_;
};

}  // namespace

isa::Instruction translate(const ArmInstruction& instruction, InstructionSet set, std::uint32_t address,
                           IfThenBlock& block) {
  auto result = ArmTranslation{instruction, address + (set == InstructionSet::thumb ? 4 : 8)}.run();
  const bool in_block = block.is_active();
  if (const auto condition = in_block ? block.next_condition() : instruction.condition; condition != always) {
    result.may_skip = true;
    result.condition = condition;
  }
  result.sets_flags = instruction.flags == Flags::set || (instruction.flags == Flags::set_outside_block && !in_block) ||
                      result.flow == isa::Flow::call || instruction.operation == Operation::invalid;
  if (instruction.operation == Operation::if_then) block.start(instruction.value);
  return result;
}

}  // namespace sonde::arm
