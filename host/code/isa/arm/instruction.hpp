#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "common/base/bytes.hpp"

// What an ARM or Thumb-2 instruction does to the core registers, to memory and to the flow of control.
namespace sonde::arm {

enum class InstructionSet : std::uint8_t { arm, thumb };

using Register = std::uint8_t;
constexpr Register sp = 13;
constexpr Register lr = 14;
constexpr Register pc = 15;
constexpr Register no_register = 16;

constexpr std::uint8_t always = 14;  // As a condition. The others come in pairs that differ in bit 0.

enum class Operation : std::uint8_t {
  invalid,  // Undefined, cut short, or of no use in user space.
  other,    // Only `writes` is known.
  padding,  // A no-op that assemblers fill gaps with.
  trap,
  system_call,
  if_then,         // `value` is the first condition and the mask, as in the instruction.
  branch,          // To `value`, whose bit 0 is the Thumb bit.
  branch_if_zero,  // The same, or on to the next instruction: CBZ and CBNZ.
  call,            // To `value`, whose bit 0 is the Thumb bit.
  call_register,   // To `source`.
  exchange,        // BX to `source`.
  table_branch,    // TBB and TBH: by entry `index` of the table at `source`, whose entries take `bytes`.
  set,             // destination = value
  set_top,         // The high half of destination = value
  add,             // destination = source + value + (index << shift). A move adds nothing.
  subtract,        // destination = source - (index << shift)
  compare,         // source with value
  load,            // At source + value + (index << shift). Then source += step.
  store,
  // These are only ever the `detail` of `other`.
  prefetch,
  number,          // What it writes is no address.
  thread_pointer,  // destination = TPIDRURO
};

// Where an index does not simply add to the address or the sum.
struct IndexUse {
  bool is_subtracted : 1 = false;
  bool is_scrambled : 1 = false;  // Changed other than by a left shift.
  bool is_step : 1 = false;       // It is added to the base afterwards.
};

enum class Flags : std::uint8_t { kept, set, set_outside_block };

// The PC, as a source, reads as the instruction's address plus 8 in ARM and plus 4 in Thumb. Where Thumb rounds it
// down to a word, `value` makes up for that.
struct ArmInstruction {
  Operation operation = Operation::invalid;
  std::uint8_t size = 0;
  std::uint8_t condition = always;     // Its own. In Thumb, an IT instruction before it may give another.
  Register destination = no_register;  // Also the register whose byte or halfword is loaded or stored.
  Register source = no_register;
  Register index = no_register;
  std::array<Register, 2> factors{no_register, no_register};  // Of MUL, MLA and MLS.
  std::uint8_t shift = 0;
  IndexUse index_use{};
  std::uint16_t writes = 0;  // A bit for each register that it changes, the PC aside if it is a branch or a call.
  std::uint16_t bytes = 0;   // How much memory it moves; 0 if that is not known.
  std::uint32_t value = 0;
  std::uint32_t step = 0;
  // For `other`: what it does that has no bearing on a frame, with the same fields. A sum may lack a source.
  Operation detail = Operation::other;
  Flags flags = Flags::kept;
  std::uint8_t float_bytes = 0;  // The size of each floating-point register that it moves.
  std::uint8_t word_count = 0;   // How many whole core registers it loads or stores.
  std::uint64_t words = 0;       // Their numbers, four bits each, from the lowest address up.

  Register word(unsigned position) const { return static_cast<Register>(words >> 4 * position & 15); }
  bool changes(Register number) const { return (writes >> number & 1) != 0; }
  bool adds_index() const { return !index_use.is_subtracted && !index_use.is_scrambled && !index_use.is_step; }
  Operation meaning() const { return operation == Operation::other ? detail : operation; }
};

// The conditions that an IT instruction gives to the next four.
class IfThenBlock {
 public:
  void start(std::uint32_t bits) { bits_ = bits; }
  bool is_active() const { return (bits_ & 15) != 0; }
  // Those of an IT instruction that would start the rest of the block.
  std::uint32_t bits() const { return bits_; }
  std::uint8_t next_condition() {
    const auto condition = static_cast<std::uint8_t>(bits_ >> 4);
    bits_ = (bits_ & 0xe0) | (bits_ << 1 & 0x1f);
    return condition < always ? condition : always;
  }

 private:
  std::uint32_t bits_ = 0;
};

// `order` is that of the code, which is little-endian in a BE8 program.
ArmInstruction decode_arm(ByteView code, std::endian order, std::uint32_t address);
ArmInstruction decode_thumb(ByteView code, std::endian order, std::uint32_t address);

inline ArmInstruction decode(InstructionSet set, ByteView code, std::endian order, std::uint32_t address) {
  return set == InstructionSet::thumb ? decode_thumb(code, order, address) : decode_arm(code, order, address);
}

}  // namespace sonde::arm
