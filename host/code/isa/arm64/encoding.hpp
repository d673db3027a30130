#pragma once

#include "host/code/isa/arm64/decode.hpp"

// What the parts of the decoder share. Groups and fields follow chapter C4 of the ARMv8-A Architecture Reference
// Manual.
namespace sonde::arm64 {

using Kind = isa::Effect::Kind;
using Decoded = std::optional<isa::Instruction>;

struct Encoding {
  std::uint32_t bits = 0;

  constexpr std::uint32_t field(unsigned high, unsigned low) const { return bits >> low & ((2U << (high - low)) - 1); }
  constexpr std::int64_t signed_field(unsigned high, unsigned low) const {
    return static_cast<std::int32_t>(bits << (31 - high)) >> (31 - high + low);
  }
  constexpr bool bit(unsigned position) const { return (bits >> position & 1) != 0; }
  constexpr bool matches(std::uint32_t mask, std::uint32_t pattern) const { return (bits & mask) == pattern; }
  // Number 31 is the stack pointer in some fields, and zero in the others.
  constexpr isa::Register register_or_sp(unsigned low) const { return static_cast<isa::Register>(field(low + 4, low)); }
  constexpr isa::Register register_at(unsigned low) const {
    return register_or_sp(low) == sp ? isa::no_register : register_or_sp(low);
  }
};

inline isa::Instruction writing(Kind kind, isa::Register target, isa::Sum sum = {}) {
  isa::Instruction result;
  if (target != isa::no_register) result.effects.push_back({kind, target, sum});
  return result;
}

constexpr std::int64_t relative(std::uint64_t address, std::int64_t offset) {
  return static_cast<std::int64_t>(address + static_cast<std::uint64_t>(offset));
}

// base + an index that is extended as `option` says, and shifted.
constexpr isa::Sum extended_sum(isa::Register base, isa::Register index, std::uint32_t option, std::uint32_t shift) {
  if (index == isa::no_register) return {.base = base};
  const bool is_whole = option % 4 == 3;
  return {base, index, is_whole || shift != 0 ? std::int64_t{1} << shift : 0};
}

Decoded decode_data_immediate(Encoding encoding, std::uint64_t address);
Decoded decode_data_register(Encoding encoding);
Decoded decode_float_or_vector(Encoding encoding);
Decoded decode_transfer(Encoding encoding, std::uint64_t address);

}  // namespace sonde::arm64
