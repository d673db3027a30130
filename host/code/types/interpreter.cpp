#include "host/code/types/interpreter.hpp"

#include <dwarf.h>

namespace sonde::types {
namespace {

TrackedValue read_register(const State& state, isa::Register number) {
  if (number == isa::thread_pointer) return {.kind = TrackedValue::Kind::thread};
  return number < isa::register_count ? state.registers[number] : TrackedValue::exactly(0);
}

bool has_bit(std::uint64_t set, std::size_t number) { return (set >> number & 1) != 0; }

TrackedValue number_of(const isa::Effect& effect, const State& state, std::size_t word_bytes) {
  std::int64_t factor = std::int64_t{1} << std::min<unsigned>(effect.zero_bits, 16);
  for (const auto number : effect.factors) {
    const bool is_constant =
        number < isa::register_count && state.registers[number].is_exact(TrackedValue::Kind::number);
    if (is_constant) factor = state.registers[number].offset;
  }
  return scaled(TrackedValue::any_number(), factor, word_bytes);
}

void mark_origins(std::size_t item, const isa::Instruction& instruction, State& state) {
  for (const isa::Effect& effect : instruction.effects) {
    for (const auto number : {effect.sum.base, effect.sum.index}) {
      if (effect.kind != isa::Effect::Kind::set || number >= isa::register_count) continue;
      TrackedValue& value = state.registers[number];
      if (!value.is(TrackedValue::Kind::number) || value.stride != 1 || value.origin != 0) continue;
      value.origin = static_cast<std::uint32_t>(item * isa::register_count + number + 1);
      value.multiple = 1;
    }
  }
}

// The address of the secret, where another file holds it.
constexpr TrackedValue imported_guard{.kind = TrackedValue::Kind::unknown, .reason = Untyped::stack_guard};

}  // namespace

bool is_guard(const TrackedValue& address, Program& program) {
  if (address.is_exact(TrackedValue::Kind::thread)) return program.image.is_guard_in_thread(address.offset);
  if (address.is_exact(TrackedValue::Kind::number))
    return program.image.is_guard_address(program.as_address(address.offset));
  return address == imported_guard;
}

State Interpreter::blank_state(std::size_t item) const {
  State state;
  if (const auto base = program_.image.frame_base_at(listing_.items[item].address)) {
    state.registers[base->number] = TrackedValue::in_frame(-std::int64_t{base->to_cfa});
  }
  return state;
}

State Interpreter::state_at_entry() const {
  const isa::Convention& convention = listing_.convention;
  State state = blank_state(0);
  TrackedValue& stack = state.registers[convention.stack_pointer];
  // The cold part of a function is entered with the frame already made.
  if (state != State{} && stack != TrackedValue::in_frame(convention.stack_at_entry)) return state;
  stack = TrackedValue::in_frame(convention.stack_at_entry);
  for (std::size_t number = 0; number < isa::register_count; ++number) {
    if (has_bit(convention.saved_by_callee, number)) state.registers[number] = {.kind = TrackedValue::Kind::callers};
  }
  return state;
}

void Interpreter::learn(std::size_t item, State& state) {
  for (const isa::FixedRegister& fixed : listing_.fixed) state.registers[fixed.number] = evaluate(fixed.value, State{});
  for (const auto fact : facts_.at(item)) {
    const Variable& variable = facts_[fact];
    if (variable.location.kind != Location::Kind::in_register) continue;
    TrackedValue& value = state.registers[variable.location.number];
    // One place for a whole scope is not always right before the variable is set, or after its last use.
    const bool is_sure = variable.location.is_listed || (variable.is_parameter && item == 0);
    if (is_sure || value.is(TrackedValue::Kind::unknown))
      value = resolver_.refined(value, resolver_.value_of(variable), {item, state});
  }
}

TrackedValue Interpreter::evaluate(const isa::Sum& sum, const State& state) {
  return evaluate(sum, read_register(state, sum.base), read_register(state, sum.index));
}

TrackedValue Interpreter::evaluate(const isa::Sum& sum, const TrackedValue& base, const TrackedValue& index) {
  const auto word = program_.word_bytes;
  if (sum.index == isa::no_register) return shifted(base, sum.offset, word);
  if (sum.index == sum.base && sum.scale != 0) {
    return shifted(sum.scale == -1 ? TrackedValue::exactly(0) : scaled(base, sum.scale + 1, word), sum.offset, word);
  }
  if (sum.scale == -1) return shifted(difference_of(base, index, word), sum.offset, word);
  TrackedValue left = shifted(base, sum.base == isa::no_register ? sum.offset : 0, word);
  TrackedValue right = scaled(index, sum.scale, word);
  // What is added to the address of a global is an index.
  const auto is_table = [&](const TrackedValue& value) {
    if (!value.is(TrackedValue::Kind::number)) return false;
    const auto region = program_.image.region_of(program_.as_address(value.offset));
    return region != ProgramImage::Region::none &&
           (region != ProgramImage::Region::literals || sum.base == isa::no_register);
  };
  if (left.is(TrackedValue::Kind::unknown) && is_table(right)) left = TrackedValue::any_number();
  if (right.is(TrackedValue::Kind::unknown) && is_table(left)) right = TrackedValue::any_number();
  return shifted(sum_of(left, right, word), sum.base == isa::no_register ? 0 : sum.offset, word);
}

// A register may have several meanings at once, as when a pointer is cast, and the access suits one of them best.
TypedPlace Interpreter::place_of(const isa::Sum& address, std::uint64_t size, Resolver::Where where) {
  const TrackedValue base = read_register(where.state, address.base);
  const TrackedValue index = read_register(where.state, address.index);
  TypedPlace best = resolver_.place_of(evaluate(address, base, index), size, where);
  const auto facts = facts_.at(where.item);
  for (auto count = facts.size(); count > 0; --count) {
    const Variable& variable = facts_[facts[count - 1]];
    const Location& location = variable.location;
    const bool is_base = location.number == address.base;
    if (location.number == isa::no_register || (!is_base && (location.number != address.index || address.scale != 1)))
      continue;
    TrackedValue meant = resolver_.value_of(variable);
    if (location.kind == Location::Kind::in_memory) {
      // A struct that was passed by reference.
      if (!variable.type->has_members() || location.piece_size != 0 || base.is(TrackedValue::Kind::frame)) continue;
      meant = {.kind = TrackedValue::Kind::pointer, .pointee = variable.type, .variable = variable.name};
    }
    if (!meant.is(TrackedValue::Kind::pointer) || (!location.is_listed && best.type != nullptr)) continue;
    meant =
        shifted(meant, static_cast<std::int64_t>(0 - static_cast<std::uint64_t>(location.offset)), program_.word_bytes);
    const TrackedValue sum = evaluate(address, is_base ? meant : base, is_base ? index : meant);
    if (!sum.is(TrackedValue::Kind::pointer)) continue;
    const TypedPlace place = location.kind == Location::Kind::in_register ? resolver_.place_of(sum, size, where)
                             : sum.stride == 0                            ? resolver_.place_within(sum, size)
                                                                          : TypedPlace{};
    if (place.rank() > best.rank()) best = place;
  }
  return best;
}

TrackedValue Interpreter::literal_at(std::uint64_t address, std::size_t size) {
  const auto content = program_.image.content_at(address, size);
  if (content.number)
    return size == program_.word_bytes ? TrackedValue::exactly(sign_extend(*content.number, size))
                                       : TrackedValue::any_number();
  if (content.import == guard_symbol) return imported_guard;
  auto declaration = program_.index.external(content.import);
  if (!declaration) return TrackedValue::unknown(Untyped::unnamed_global);
  return {.kind = TrackedValue::Kind::pointer,
          .storage = DataAccess::Storage::global,
          .pointee = &program_.types.type_of(*declaration),
          .variable = text_attribute(*declaration, DW_AT_name)};
}

TrackedValue Interpreter::loaded(const isa::Effect& load, Resolver::Where where) {
  const TrackedValue address = evaluate(load.sum, where.state);
  if (is_guard(address, program_)) return {.kind = TrackedValue::Kind::guard};
  const TypedPlace place = place_of(load.sum, load.size, where);
  TrackedValue value = TrackedValue::unknown(place.reason);
  if (place.type != nullptr) {
    const bool is_choice = place.member->fit == Member::Fit::several;
    const DataType* content = place.is_loose ? nullptr : place.member->content;
    value = content != nullptr ? resolver_.value_of(*content)
                               : TrackedValue::unknown(is_choice ? Untyped::ambiguous_union : Untyped::untracked);
  } else if (address.is_exact(TrackedValue::Kind::number)) {
    const auto at = program_.as_address(address.offset);
    if (program_.image.region_of(at) == ProgramImage::Region::literals) value = literal_at(at, load.size);
  }
  if (const auto* slot = address.is_exact(TrackedValue::Kind::frame) ? where.state.slot_at(address.offset) : nullptr;
      slot != nullptr && slot->size == load.size) {
    auto offset = address.offset;
    const Variable* variable = resolver_.stack_variable(offset, where);
    // A variable that lives in memory may be changed through its address.
    if (variable == nullptr || variable->location.is_listed) value = resolver_.refined(slot->value, value, where);
  }
  if (load.size < program_.word_bytes && !value.is(TrackedValue::Kind::number)) return TrackedValue::any_number();
  return value;
}

TrackedValue Interpreter::result_of(const isa::Effect& effect, Resolver::Where where) {
  switch (effect.kind) {
    case isa::Effect::Kind::number:
      return number_of(effect, where.state, program_.word_bytes);
    case isa::Effect::Kind::set: {
      if (effect.sum.scale != 0 || effect.sum.index == isa::no_register) return evaluate(effect.sum, where.state);
      isa::Sum sum = effect.sum;
      sum.scale = 1;
      sum.index = isa::thread_pointer;  // Any that is not the base.
      return evaluate(sum, read_register(where.state, sum.base), number_of(effect, where.state, program_.word_bytes));
    }
    case isa::Effect::Kind::choose:
      return resolver_.joined(read_register(where.state, effect.sum.base), read_register(where.state, effect.sum.index),
                              false, where);
    case isa::Effect::Kind::set_high: {
      const TrackedValue& low = where.state.registers[effect.target];
      if (!low.is_exact(TrackedValue::Kind::number)) return {};
      const auto bits = (static_cast<std::uint64_t>(low.offset) & ~0xffff'0000ULL) |
                        (static_cast<std::uint64_t>(effect.sum.offset) & 0xffff) << 16;
      return TrackedValue::exactly(sign_extend(bits, program_.word_bytes));
    }
    case isa::Effect::Kind::load:
      return loaded(effect, where);
    default:
      return {};
  }
}

void Interpreter::note_store(const isa::Effect& store, Resolver::Where where, std::vector<State::Slot>& slots) {
  const TrackedValue value = store.target < isa::register_count ? where.state.registers[store.target] : TrackedValue{};
  const TrackedValue address = evaluate(store.sum, where.state);
  if (address.is_exact(TrackedValue::Kind::frame)) slots.push_back({address.offset, store.size, value});
  if (!value.is(TrackedValue::Kind::pointer)) return;
  const TypedPlace place = place_of(store.sum, store.size, where);
  if (place.type != nullptr && place.member->content != nullptr) {
    resolver_.note_use(value, program_.types.pointee_of(*place.member->content));
  }
}

void Interpreter::call(std::size_t item, State& state) {
  for (std::size_t number = 0; number < isa::register_count; ++number) {
    if (has_bit(listing_.convention.clobbered, number)) state.registers[number] = {};
  }
  const DataType* result = facts_.call_at(item).result;
  if (result != nullptr && result->size <= program_.word_bytes && !result->has_members() &&
      result->kind != DataType::Kind::floating) {
    state.registers[listing_.convention.result] = resolver_.value_of(*result);
  }
}

void Interpreter::run(std::size_t item, State& state) {
  if (listing_.items[item].kind == isa::Item::Kind::undecoded) {
    // The frame is found again from the call frame information. What was saved in it stays.
    State blank = blank_state(std::min(item + 1, listing_.items.size() - 1));
    state.registers = blank.registers;
    std::erase_if(state.slots, [](const State::Slot& slot) { return !slot.value.is(TrackedValue::Kind::callers); });
    return;
  }
  const isa::Instruction& instruction = listing_.items[item].instruction;
  mark_origins(item, instruction, state);
  std::vector<std::pair<isa::Register, TrackedValue>> results;
  std::vector<State::Slot> slots;
  for (const isa::Effect& effect : instruction.effects) {
    if (effect.kind == isa::Effect::Kind::store) {
      note_store(effect, {item, state}, slots);
    } else if (effect.target < isa::register_count) {
      results.emplace_back(effect.target, result_of(effect, {item, state}));
    }
  }
  for (const auto& [number, value] : results) state.registers[number] = value;
  for (const State::Slot& slot : slots) state.store(slot);
  if (instruction.flow == isa::Flow::call) call(item, state);
}

}  // namespace sonde::types
