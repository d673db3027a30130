#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/abi/target.hpp"

// What machine code does to general registers, memory and the flow of control, in the same terms for every ISA.
namespace sonde::isa {

// A general register by its DWARF number, which is below 32. An ISA may use the two after those for others that carry
// addresses, as PowerPC's LR and CTR do.
using Register = std::uint8_t;
constexpr Register register_count = 34;
constexpr Register thread_pointer = 34;  // Only ever read: TPIDR, or the base of FS.
constexpr Register no_register = 255;

// base + index * scale + offset, modulo the word. An address relative to the PC is given as the offset alone.
struct Sum {
  Register base = no_register;
  Register index = no_register;
  // Negative if the index is subtracted. 0 if it is changed in a way that only a number would be, as by a right shift
  // or an extension, and no multiple of it is known.
  std::int64_t scale = 1;
  std::int64_t offset = 0;

  friend bool operator==(const Sum&, const Sum&) = default;
};

struct Effect {
  enum class Kind : std::uint8_t {
    forget,    // target = something that may or may not be an address: a mask, a move from a vector register.
    number,    // target = no address: a product, shift, extension, flag, or the result of 32-bit work on a 64-bit CPU.
    set,       // target = sum
    choose,    // target = sum.base or sum.index, by a condition. no_register stands for zero.
    set_high,  // Bits 16 to 31 of target = sum.offset, as MOVT does.
    load,      // target = `size` bytes at sum
    store,     // `size` bytes at sum = target
  };

  Kind kind = Kind::forget;
  // In a load or a store, no_register for a floating-point or vector register, an immediate, or an operand that is
  // only computed with.
  Register target = no_register;
  Sum sum{};
  std::uint16_t size = 0;  // 0 for a prefetch, and where it is not known.
  bool is_float = false;   // It moves one floating-point number.
  // What else is known of a `number`, or of what a scale of 0 adds: that it is the product of two registers, or its
  // negative, and that its lowest bits are zero.
  std::array<Register, 2> factors{no_register, no_register};
  std::uint8_t zero_bits = 0;

  bool touches_memory() const { return kind == Kind::load || kind == Kind::store; }
  friend bool operator==(const Effect&, const Effect&) = default;
};

enum class Flow : std::uint8_t {
  next,
  jump,   // To `targets`. With none, to a place that is computed.
  call,   // To targets[0], if that is known. It clobbers what the Convention says, after its effects.
  leave,  // Returns.
  stop,   // A trap.
};

struct Instruction {
  // Each reads the registers as they were before the instruction. One that moves several registers has a load or a
  // store for each, from the lowest address up; a base that is written back has a `set`.
  std::vector<Effect> effects;
  Flow flow = Flow::next;
  std::vector<std::uint64_t> targets;  // Without a Thumb bit.
  bool may_skip = false;               // It has its effects and its flow only under a condition.
  // For ARM's conditional execution, with may_skip: a condition whose opposite differs in bit 0, and whether the
  // instruction itself changes the flags.
  std::optional<std::uint8_t> condition;
  bool sets_flags = false;
  bool is_padding = false;  // A no-op that assemblers fill gaps with.
};

// One line of a disassembly.
struct Item {
  enum class Kind : std::uint8_t {
    instruction,
    undecoded,  // Nothing is known of what it does.
    data,       // A literal or an entry of a jump table.
  };

  Kind kind = Kind::instruction;
  std::uint64_t address = 0;
  ByteView bytes;
  std::string mnemonic;  // For what is no instruction, a directive such as ".word".
  std::string operands;
  Instruction instruction;
};

struct Convention {
  Register stack_pointer = no_register;
  Register result = no_register;      // Holds a pointer that a function returns.
  std::uint64_t clobbered = 0;        // A bit for each register that a call may change.
  std::int64_t stack_at_entry = 0;    // The stack pointer less DWARF's CFA, at a function's first instruction.
  std::uint64_t saved_by_callee = 0;  // Those that a function stores only to give them back, its return address too.
};

// A register that holds one value throughout a function, as PowerPC's TOC and thread pointers do.
struct FixedRegister {
  Register number = no_register;
  Sum value;  // An address, or thread_pointer plus an offset.
};

struct Listing {
  WordSize word_size = WordSize::bits32;
  Convention convention;
  std::vector<FixedRegister> fixed;
  std::vector<Item> items;  // In address order, and covering every byte.
};

}  // namespace sonde::isa
