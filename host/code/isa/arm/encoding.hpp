#pragma once

#include "host/code/isa/arm/instruction.hpp"

// What the two decoders share. Field names follow the ARMv7-A Architecture Reference Manual, chapters A5 to A7.
namespace sonde::arm {

struct Encoding {
  std::uint32_t bits = 0;

  constexpr std::uint32_t field(unsigned high, unsigned low) const { return bits >> low & ((2U << (high - low)) - 1); }
  constexpr bool bit(unsigned position) const { return (bits >> position & 1) != 0; }
  constexpr Register register_at(unsigned low) const { return static_cast<Register>(field(low + 3, low)); }
  constexpr Register low_register_at(unsigned low) const { return static_cast<Register>(field(low + 2, low)); }
  constexpr bool matches(std::uint32_t mask, std::uint32_t pattern) const { return (bits & mask) == pattern; }
};

constexpr std::uint16_t bit_of(Register number) { return static_cast<std::uint16_t>(1U << number); }
constexpr std::uint32_t with_sign(std::uint32_t magnitude, bool plus) { return plus ? magnitude : 0 - magnitude; }
constexpr std::uint32_t extend_sign(std::uint32_t value, unsigned width) {
  return static_cast<std::uint32_t>(static_cast<std::int32_t>(value << (32 - width)) >> (32 - width));
}

constexpr ArmInstruction plain(Operation operation, std::uint32_t value = 0, Register source = no_register) {
  return {.operation = operation, .source = source, .value = value};
}
constexpr ArmInstruction writing(Register first = no_register, Register second = no_register) {
  return {.operation = Operation::other, .writes = static_cast<std::uint16_t>(bit_of(first) | bit_of(second))};
}
constexpr ArmInstruction computing(Operation operation, Register destination, Register source,
                                   std::uint32_t value = 0) {
  return {.operation = operation,
          .destination = destination,
          .source = source,
          .writes = bit_of(destination),
          .value = value};
}
constexpr ArmInstruction indexed(ArmInstruction instruction, Register index, std::uint32_t shift = 0,
                                 IndexUse use = {}) {
  instruction.index = index;
  instruction.shift = static_cast<std::uint8_t>(shift);
  instruction.index_use = use;
  return instruction;
}

// Makes its operation the detail of `other`.
constexpr ArmInstruction detailed(ArmInstruction instruction) {
  if (instruction.operation == Operation::invalid || instruction.operation == Operation::other) return instruction;
  instruction.detail = instruction.operation;
  instruction.operation = Operation::other;
  return instruction;
}
constexpr ArmInstruction numeric(Register first, Register second = no_register) {
  ArmInstruction result = writing(first, second);
  result.detail = Operation::number;
  return result;
}
// An AND keeps an address only with a mask that is mostly ones.
constexpr ArmInstruction masked(Register destination, std::uint32_t mask) {
  return mask >> 24 == 0 ? numeric(destination) : writing(destination);
}
constexpr ArmInstruction shifted_left(Register destination, Register index, std::uint32_t shift) {
  return detailed(indexed(computing(Operation::add, destination, no_register), index, shift));
}
// destination = source + a product, an extension or a right shift of `index`. The PC stands for no source.
constexpr ArmInstruction accumulating(Register destination, Register source, Register index) {
  if (source == pc) return numeric(destination);
  return detailed(indexed(computing(Operation::add, destination, source), index, 0, {.is_scrambled = true}));
}
constexpr ArmInstruction multiplying(ArmInstruction instruction, Register first, Register second) {
  instruction.factors = {first, second};
  return instruction;
}
// RSB: destination = (index << shift) - source
constexpr ArmInstruction reverse_difference(Register destination, Register source, Register index, bool is_shifted) {
  if (is_shifted) return numeric(destination);
  return detailed(indexed(computing(Operation::subtract, destination, index), source));
}

// How a transfer finds its address.
struct Addressing {
  Register base = no_register;
  std::uint32_t offset = 0;
  bool before = true;  // The offset applies to this transfer, and not only afterwards.
  bool write_back = false;
};

// `first` and `second` are core registers, or no_register.
ArmInstruction transfer(bool load, std::uint32_t bytes, Addressing addressing, Register first = no_register,
                        Register second = no_register);
// Exclusive, acquiring and releasing transfers. A store may write a status.
ArmInstruction ordered_transfer(bool load, std::uint32_t bytes, Addressing addressing, Register first, Register second,
                                Register status);
// The preload that is encoded as this load of a byte or halfword.
ArmInstruction as_prefetch(ArmInstruction load);
// LDM and STM, with PUSH and POP.
ArmInstruction transfer_many(bool load, Register base, std::uint32_t list, bool up, bool before, bool write_back);

// These are the same in both instruction sets, but for the top bits.
ArmInstruction decode_coprocessor(Encoding encoding);
ArmInstruction decode_vector_transfer(Encoding encoding);

// A 32-bit Thumb instruction, with its first halfword in the high bits.
ArmInstruction decode_wide_thumb(Encoding encoding, std::uint32_t address);

}  // namespace sonde::arm
