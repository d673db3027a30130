#include "host/code/unwind/arm/frame_state.hpp"

#include <algorithm>
#include <span>

namespace sonde::arm {
namespace {

constexpr Register thumb_frame_pointer = 7;
constexpr Register arm_frame_pointer = 11;

}  // namespace

FrameState FrameState::at_call() {
  FrameState state;
  for (Register number = 0; number < pc; ++number) {
    if (is_preserved(number) || number == lr) state[number] = RegisterValue::original(number);
  }
  state[sp] = {RegisterValue::Kind::stack, 0};
  return state;
}

FrameState FrameState::with_link_pushed() {
  FrameState state = at_call();
  state[sp].number -= 4;
  state.save(state[sp].number, state[lr]);
  state[lr] = {};
  return state;
}

FrameState FrameState::at_thread_entry() {
  FrameState state;
  state.is_thread_entry = true;
  return state;
}

template <class Predicate>
bool FrameState::drop_slots(Predicate unwanted) {
  const auto used = std::span{slots_}.first(slot_count_);
  const auto kept = std::remove_if(used.begin(), used.end(), unwanted);
  std::fill(kept, used.end(), Slot{});
  slot_count_ = static_cast<std::uint8_t>(kept - used.begin());
  return kept != used.end();
}

RegisterValue FrameState::saved_at(std::uint32_t offset) const {
  const auto used = std::span{slots_}.first(slot_count_);
  const auto slot = std::ranges::find(used, static_cast<std::int32_t>(offset), &Slot::offset);
  return slot != used.end() ? slot->value : RegisterValue{};
}

void FrameState::save(std::uint32_t offset, RegisterValue value) {
  if (slot_count_ < slots_.size()) slots_[slot_count_++] = {static_cast<std::int32_t>(offset), value};
}

void FrameState::overwrite(std::uint32_t offset, std::uint32_t size) {
  drop_slots([&](const Slot& slot) { return static_cast<std::uint32_t>(slot.offset) + 3 - offset < size + 3; });
}

void FrameState::drop_freed_slots() {
  if (!registers_[sp].is(RegisterValue::Kind::stack)) return;
  drop_slots([&](const Slot& slot) { return slot.offset < static_cast<std::int32_t>(registers_[sp].number); });
}

void FrameState::return_from_call() {
  registers_[0] = registers_[1] = registers_[2] = registers_[3] = registers_[12] = {};
  registers_[lr] = {RegisterValue::Kind::spent, 0};
}

bool FrameState::has_frame_pointer() const {
  return registers_[thumb_frame_pointer].is(RegisterValue::Kind::stack) ||
         registers_[arm_frame_pointer].is(RegisterValue::Kind::stack);
}

bool FrameState::has_saved_link() const { return place_of(lr).place == SavedRegister::Place::on_stack; }

bool FrameState::link_outlasts_call() const {
  const SavedRegister link = place_of(lr);
  if (link.place != SavedRegister::Place::in_register) return link.place == SavedRegister::Place::on_stack;
  return is_preserved(static_cast<Register>(link.at));
}

bool FrameState::preserved_are_intact() const {
  for (Register number = 4; is_preserved(number); ++number) {
    if (registers_[number] != RegisterValue::original(number)) return false;
  }
  return true;
}

bool FrameState::join(const FrameState& other) {
  bool lost = drop_slots(
      [&](const Slot& slot) { return other.saved_at(static_cast<std::uint32_t>(slot.offset)) != slot.value; });
  for (Register number = 0; number < pc; ++number) {
    if (registers_[number] == other[number]) continue;
    lost = lost || registers_[number].concerns_frame();
    registers_[number] = {};
  }
  follows_clone = follows_clone || other.follows_clone;
  return lost;
}

bool FrameState::agrees_with(const FrameState& other) const {
  if (is_thread_entry || other.is_thread_entry) return is_thread_entry == other.is_thread_entry;
  FrameState both = *this;
  both.join(other);
  const auto keeps_link = [](const FrameState& state) {
    return state.place_of(lr).place != SavedRegister::Place::lost;
  };
  return (both.cfa_register() || !cfa_register() || !other.cfa_register()) &&
         (keeps_link(both) || !keeps_link(*this) || !keeps_link(other));
}

FrameState FrameState::shape() const {
  FrameState result = *this;
  const auto base = cfa_register();
  for (Register number = 0; number < pc; ++number) {
    const RegisterValue& value = registers_[number];
    const bool may_find_cfa = number == base || number == thumb_frame_pointer || number == arm_frame_pointer;
    if (!value.is(RegisterValue::Kind::original) && !(value.is(RegisterValue::Kind::stack) && may_find_cfa))
      result[number] = {};
  }
  return result;
}

std::size_t FrameState::hash() const {
  std::uint64_t hash = 0;
  const auto mix = [&](std::uint32_t high, std::uint32_t low) {
    hash = (std::rotl(hash, 5) ^ (std::uint64_t{high} << 32 | low)) * 0x9e3779b97f4a7c15;
  };
  for (const RegisterValue& value : registers_) mix(static_cast<std::uint32_t>(value.kind), value.number);
  for (const Slot& slot : slots_) mix(slot.value.number, static_cast<std::uint32_t>(slot.offset));
  return static_cast<std::size_t>(hash >> 32);
}

std::optional<Register> FrameState::cfa_register() const {
  constexpr std::array<Register, 15> best_first{
      sp, arm_frame_pointer, thumb_frame_pointer, 4, 5, 6, 8, 9, 10, 12, 0, 1, 2, 3, lr};
  for (const Register number : best_first) {
    if (registers_[number].is(RegisterValue::Kind::stack)) return number;
  }
  return std::nullopt;
}

SavedRegister FrameState::place_of(Register number) const {
  using Place = SavedRegister::Place;
  // Clang pushes registers that it never changes only to make room, and a callee may fill that room.
  if (number != lr && registers_[number] == RegisterValue::original(number)) return {Place::in_register, number};
  for (const Slot& slot : std::span{slots_}.first(slot_count_)) {
    if (slot.value == RegisterValue::original(number)) return {Place::on_stack, slot.offset};
  }
  constexpr std::array<Register, 14> lasting_first{4, 5, 6, 7, 8, 9, 10, 11, lr, 12, 0, 1, 2, 3};
  for (const Register holder : lasting_first) {
    if (registers_[holder] == RegisterValue::original(number)) return {Place::in_register, holder};
  }
  return {};
}

std::optional<FrameLayout> FrameState::layout() const {
  if (is_thread_entry) return FrameLayout{.kind = FrameLayout::Kind::thread_entry};
  const auto base = cfa_register();
  if (!base) return std::nullopt;
  FrameLayout layout{.cfa_register = *base, .cfa_offset = static_cast<std::int32_t>(0 - registers_[*base].number)};
  for (Register number = 0; number < pc; ++number) {
    if (is_preserved(number) || number == lr) layout.registers[number] = place_of(number);
  }
  if (layout.registers[lr].place == SavedRegister::Place::lost) return std::nullopt;
  return layout;
}

}  // namespace sonde::arm
