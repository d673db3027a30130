#pragma once

#include <array>
#include <optional>
#include <vector>

#include "host/code/unwind/stack.hpp"

namespace sonde::unwind {

// Registers are held in slots. A general register's slot is its DWARF number; Isa places the others.
constexpr std::size_t slot_count = 34;
using SlotSet = std::uint64_t;
constexpr SlotSet slot_bit(std::size_t slot) { return SlotSet{1} << slot; }
constexpr SlotSet slot_range(std::size_t first, std::size_t last) { return slot_bit(last + 1) - slot_bit(first); }

struct Registers {
  std::array<std::uint64_t, slot_count> values{};
  SlotSet known = 0;
  SlotSet uncopied = 0;  // Unknown because they were saved outside the stack copy.

  void set(std::size_t slot, std::uint64_t value) {
    values[slot] = value;
    known |= slot_bit(slot);
  }
};

// One operation of a DWARF expression. Registers are slots, and a branch's operand is the index of its target.
struct ExpressionStep {
  std::uint8_t code = 0;
  std::uint8_t slot = 0;
  std::uint64_t operand = 0;
};
using Expression = std::vector<ExpressionStep>;

// Where one of the caller's values is.
struct RegisterRule {
  enum class Kind : std::uint8_t {
    lost,
    in_register,    // `number` is the slot.
    at_cfa,         // In memory, `number` bytes from the CFA.
    cfa_plus,       // The address itself.
    at_expression,  // In memory; `number` is an index into Rule::expressions.
    expression,     // The result itself.
  };
  Kind kind = Kind::lost;
  std::int32_t number = 0;
  friend bool operator==(const RegisterRule&, const RegisterRule&) = default;

  static RegisterRule in_register(std::size_t slot) { return {Kind::in_register, static_cast<std::int32_t>(slot)}; }
  static RegisterRule at_cfa(std::int32_t offset) { return {Kind::at_cfa, offset}; }
};

struct Saved {
  std::uint8_t slot = 0;
  RegisterRule place;
};

// How to get from one instruction to its function's caller. Every method yields this one form.
struct Rule {
  enum class Kind : std::uint8_t {
    called,
    signal,  // The "caller" was interrupted, and all of its registers were saved.
    entry,   // There is no caller.
  };
  Kind kind = Kind::called;
  UnwindMethod method = UnwindMethod::cfi;
  std::uint8_t cfa_slot = 0;
  std::int32_t cfa_offset = 0;
  std::optional<std::uint8_t> cfa_expression;  // Replaces the slot and the offset.
  bool keeps_red_zone = true;                  // If not, whatever lies below the stack pointer has been popped.
  bool may_change_stack = false;               // This is an entry, unless the CFA is near the stack pointer.
  RegisterRule return_address;
  std::vector<Saved> saved;  // A callee-saved register that is not listed has kept its value.
  std::vector<Expression> expressions;

  static Rule thread_entry(UnwindMethod method) {
    Rule rule;
    rule.kind = Kind::entry;
    rule.method = method;
    return rule;
  }
};

// How a frame came to stand at its address.
enum class FrameStop : std::uint8_t {
  in_call,      // The address is a return address, with ARM's Thumb bit.
  interrupted,  // The instruction there has not run yet.
  in_kernel,    // The same, but the instruction before it may be a system call that is still running.
};

}  // namespace sonde::unwind
