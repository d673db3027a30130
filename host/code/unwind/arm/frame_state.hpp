#pragma once

#include <optional>

#include "host/code/isa/arm/instruction.hpp"
#include "host/code/unwind/arm/frame_layout.hpp"

namespace sonde::arm {

// What a register is known to hold.
struct RegisterValue {
  enum class Kind : std::uint8_t {
    unknown,
    original,     // What register `number` held when the function was called.
    stack,        // The CFA plus `number`.
    spent,        // In LR: the address that a call has just returned to. No function has a use for that.
    constant,     // `number`, or the address that the linker calls so.
    at_most,      // Something that was compared with `number`, as the index of a switch is.
    table_entry,  // A word of the table at `number`.
    table_sum,    // The same, added to the table's own address.
  };
  Kind kind = Kind::unknown;
  std::uint32_t number = 0;

  static constexpr RegisterValue original(Register number) { return {Kind::original, number}; }
  static constexpr RegisterValue constant(std::uint32_t number) { return {Kind::constant, number}; }
  bool is(Kind wanted) const { return kind == wanted; }
  bool concerns_frame() const { return kind == Kind::original || kind == Kind::stack; }
  friend bool operator==(const RegisterValue&, const RegisterValue&) = default;
};

constexpr bool is_preserved(Register number) { return number >= 4 && number <= 11; }

// What is known of the registers and the stack before one instruction, on all paths that lead there.
class FrameState {
 public:
  static FrameState at_call();
  // As the PLT enters the dynamic linker.
  static FrameState with_link_pushed();
  static FrameState at_thread_entry();

  RegisterValue& operator[](Register number) { return registers_[number]; }
  const RegisterValue& operator[](Register number) const { return registers_[number]; }

  RegisterValue saved_at(std::uint32_t offset) const;
  void save(std::uint32_t offset, RegisterValue value);
  // Forgets what was saved in these bytes of the stack.
  void overwrite(std::uint32_t offset, std::uint32_t size);
  // Forgets what was saved below the stack pointer: a signal may overwrite it, and no stack copy holds it.
  void drop_freed_slots();
  void return_from_call();

  bool has_frame_pointer() const;
  bool has_saved_link() const;
  bool link_outlasts_call() const;
  bool stack_is_released() const { return registers_[sp] == RegisterValue{RegisterValue::Kind::stack, 0}; }
  bool preserved_are_intact() const;

  // Keeps what holds for both. True if that loses something about the frame.
  bool join(const FrameState& other);
  // Whether both can be right for one instruction.
  bool agrees_with(const FrameState& other) const;

  // Without what does not concern the frame, so that many instructions share one.
  FrameState shape() const;
  std::size_t hash() const;
  // Nothing if the CFA or the return address is lost.
  std::optional<FrameLayout> layout() const;

  friend bool operator==(const FrameState&, const FrameState&) = default;

  bool is_thread_entry = false;
  bool follows_clone = false;  // So this may be the new thread, on a stack of its own.

 private:
  struct Slot {
    std::int32_t offset = 0;
    RegisterValue value;
    friend bool operator==(const Slot&, const Slot&) = default;
  };
  template <class Predicate>
  bool drop_slots(Predicate unwanted);
  std::optional<Register> cfa_register() const;
  SavedRegister place_of(Register number) const;

  std::array<RegisterValue, 15> registers_{};
  std::array<Slot, 11> slots_{};  // Those in use come first, and the rest are zero.
  std::uint8_t slot_count_ = 0;
};

}  // namespace sonde::arm
