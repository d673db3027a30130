#pragma once

#include <array>
#include <vector>

#include "host/code/isa/effects.hpp"
#include "host/code/types/data_access.hpp"

namespace sonde::types {

// What is known of the content of a register, or of a place on the stack.
struct TrackedValue {
  enum class Kind : std::uint8_t {
    unknown,   // For `reason`.
    number,    // It may be the address of a global.
    pointer,   // Into a `pointee`.
    frame,     // Relative to DWARF's CFA.
    thread,    // Relative to the thread pointer.
    distance,  // From one object to another of another type. Added to a pointer, it leads out of that one's type.
    callers,   // What the caller left in a register that it gets back.
    guard,     // The stack protector's secret.
  };

  Kind kind = Kind::unknown;
  Untyped reason = Untyped::untracked;
  DataAccess::Storage storage = DataAccess::Storage::pointer;  // Unless this, `pointee` is the whole of a variable.
  // It is `offset` plus an unknown multiple of `stride`. Unless it has an index, as a pointer that a loop moves on
  // has not, `offset` is a value that it really takes.
  bool has_index = false;
  std::int64_t offset = 0;
  std::uint64_t stride = 0;
  // Numbers of one origin are known multiples of one index, which tells that x * 8 - x is a multiple of 7.
  std::uint32_t origin = 0;
  std::int32_t multiple = 0;
  const DataType* pointee = nullptr;
  const char* variable = nullptr;
  const DataType* declared = nullptr;  // The type of the value itself, where the source gives it one.

  static TrackedValue unknown(Untyped reason) { return {.reason = reason}; }
  static TrackedValue exactly(std::int64_t number) { return {.kind = Kind::number, .offset = number}; }
  static TrackedValue any_number() { return {.kind = Kind::number, .has_index = true, .stride = 1}; }
  static TrackedValue in_frame(std::int64_t offset) { return {.kind = Kind::frame, .offset = offset}; }

  bool is(Kind wanted) const { return kind == wanted; }
  bool is_exact(Kind wanted) const { return kind == wanted && stride == 0; }
  friend bool operator==(const TrackedValue&, const TrackedValue&) = default;
};

// Arithmetic, modulo a word of that many bytes. Adding a constant keeps the kind; a sum of two values is a pointer
// if exactly one of them is.
TrackedValue shifted(TrackedValue value, std::int64_t distance, std::size_t word_bytes);
TrackedValue scaled(const TrackedValue& value, std::int64_t factor, std::size_t word_bytes);
TrackedValue sum_of(const TrackedValue& left, const TrackedValue& right, std::size_t word_bytes);
TrackedValue difference_of(const TrackedValue& left, const TrackedValue& right, std::size_t word_bytes);
// The least that covers both, which are of one kind. It keeps the offset of the first.
TrackedValue covering(TrackedValue first, const TrackedValue& second);

struct State {
  static constexpr std::size_t most_slots = 128;

  struct Slot {
    std::int64_t offset = 0;  // From the CFA.
    std::uint16_t size = 0;
    TrackedValue value;
    friend bool operator==(const Slot&, const Slot&) = default;
  };

  const Slot* slot_at(std::int64_t offset) const;
  void store(const Slot& slot);
  friend bool operator==(const State&, const State&) = default;

  std::array<TrackedValue, isa::register_count> registers{};
  std::vector<Slot> slots;  // By offset.
};

}  // namespace sonde::types
