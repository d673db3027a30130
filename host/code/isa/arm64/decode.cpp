#include "host/code/isa/arm64/decode.hpp"

#include <array>

// Groups and fields follow chapter C4 of the ARMv8-A Architecture Reference Manual.
namespace sonde::arm64 {
namespace {

using isa::Flow;
using isa::no_register;
using Kind = isa::Effect::Kind;
using Decoded = std::optional<isa::Instruction>;

struct A64Encoding {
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

isa::Instruction writing(Kind kind, isa::Register target, isa::Sum sum = {}) {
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

// Instructions that compute.

enum LogicalOpcode : std::uint32_t { logical_and, logical_orr, logical_eor, logical_ands };

bool is_wide(A64Encoding encoding) { return encoding.bit(31); }

// What is worked out in 32 bits is no address.
isa::Instruction result_of(A64Encoding encoding, Kind kind, isa::Register target, isa::Sum sum = {}) {
  return is_wide(encoding) ? writing(kind, target, sum) : writing(Kind::number, target);
}

isa::Instruction constant(A64Encoding encoding, isa::Register target, std::uint64_t value) {
  return writing(Kind::set, target,
                 {.offset = static_cast<std::int64_t>(is_wide(encoding) ? value : value & UINT32_MAX)});
}

isa::Instruction shifted_left(A64Encoding encoding, isa::Register index, std::uint32_t shift) {
  if (index == no_register || shift == 0 || shift >= 32) return writing(Kind::number, encoding.register_at(0));
  return result_of(encoding, Kind::set, encoding.register_at(0), {.index = index, .scale = std::int64_t{1} << shift});
}

// The forms that set the flags cannot write the stack pointer.
isa::Register sum_target(A64Encoding encoding) {
  return encoding.bit(29) ? encoding.register_at(0) : encoding.register_or_sp(0);
}

// A run of ones, rotated within an element that is repeated.
std::uint64_t bit_mask(A64Encoding encoding) {
  const auto element = std::bit_floor(encoding.field(22, 22) << 6 | (encoding.field(15, 10) ^ 63) | 1);
  std::uint64_t mask = (std::uint64_t{2} << encoding.field(15, 10) % element) - 1;
  for (auto width = element; width < 64; width *= 2) mask |= mask << width;
  return std::rotr(mask, static_cast<int>(encoding.field(21, 16)));
}

isa::Instruction logical_immediate(A64Encoding encoding) {
  const auto opcode = encoding.field(30, 29);
  const auto target = opcode == logical_ands ? encoding.register_at(0) : encoding.register_or_sp(0);
  const auto mask = bit_mask(encoding);
  if (opcode == logical_orr && encoding.register_at(5) == no_register) return constant(encoding, target, mask);
  const bool leaves_little = (opcode == logical_and || opcode == logical_ands) && mask <= UINT32_MAX;
  return result_of(encoding, leaves_little ? Kind::number : Kind::forget, target);
}

isa::Instruction move_wide(A64Encoding encoding) {
  const auto target = encoding.register_at(0);
  const auto shift = 16 * encoding.field(22, 21);
  const auto value = std::uint64_t{encoding.field(20, 5)} << shift;
  if (!encoding.bit(29)) return constant(encoding, target, encoding.bit(30) ? value : ~value);
  if (shift == 16) return writing(Kind::set_high, target, {.offset = encoding.field(20, 5)});
  return result_of(encoding, Kind::forget, target);
}

isa::Instruction bit_field(A64Encoding encoding) {
  if (encoding.field(30, 29) == 1) return result_of(encoding, Kind::forget, encoding.register_at(0));  // BFM
  const bool shifts_left = encoding.field(15, 10) < encoding.field(21, 16);  // LSL, SBFIZ and UBFIZ
  return shifted_left(encoding, encoding.register_at(5), shifts_left ? 64 - encoding.field(21, 16) : 0);
}

isa::Instruction logical_register(A64Encoding encoding) {
  const auto index = encoding.register_at(16);
  const bool moves = encoding.matches(0x60e003e0, 0x200003e0);  // ORR with zero, and at most a left shift.
  if (!moves) return result_of(encoding, Kind::forget, encoding.register_at(0));
  if (encoding.field(15, 10) != 0) return shifted_left(encoding, index, encoding.field(15, 10));
  if (index == no_register) return constant(encoding, encoding.register_at(0), 0);
  return result_of(encoding, Kind::set, encoding.register_at(0), {.base = index});
}

isa::Instruction add_register(A64Encoding encoding) {
  const bool extends = encoding.bit(21);
  const auto index = encoding.register_at(16);
  const auto shift = encoding.field(extends ? 12 : 15, 10);
  auto sum = extends ? extended_sum(encoding.register_or_sp(5), index, encoding.field(15, 13), shift)
                     : extended_sum(encoding.register_at(5), index, 3, shift % 32);
  if (index != no_register && !extends && (encoding.field(23, 22) != 0 || shift >= 32)) sum.scale = 0;
  if (index != no_register && encoding.bit(30)) sum.scale = -sum.scale;
  const auto target = extends ? sum_target(encoding) : encoding.register_at(0);
  return sum.base == no_register ? writing(Kind::number, target) : result_of(encoding, Kind::set, target, sum);
}

isa::Instruction select(A64Encoding encoding) {
  const isa::Sum choices{encoding.register_at(5), encoding.register_at(16)};
  const auto target = encoding.register_at(0);
  if (!encoding.bit(30) && !encoding.bit(10)) return result_of(encoding, Kind::choose, target, choices);
  return result_of(encoding, choices == isa::Sum{} ? Kind::number : Kind::forget, target);
}

isa::Instruction multiply(A64Encoding encoding) {
  const auto addend = encoding.register_at(10);
  const auto factor = encoding.register_at(5);
  const bool gives_high_half = encoding.bit(22);
  auto result = addend == no_register || factor == no_register || gives_high_half
                    ? writing(Kind::number, encoding.register_at(0))
                    : result_of(encoding, Kind::set, encoding.register_at(0), {addend, factor, 0});
  const bool is_product =
      !gives_high_half && !result.effects.empty() && (addend == no_register || result.effects[0].kind == Kind::set);
  if (is_product) result.effects[0].factors = {factor, encoding.register_at(16)};
  return result;
}

Decoded decode_data_immediate(A64Encoding encoding, std::uint64_t address) {
  switch (encoding.field(25, 23)) {
    case 0:
    case 1: {
      const auto offset = 4 * encoding.signed_field(23, 5) + encoding.field(30, 29);
      const auto value =
          encoding.bit(31) ? relative(address - address % 4096, 4096 * offset) : relative(address, offset);
      return writing(Kind::set, encoding.register_at(0), {.offset = value});
    }
    case 2: {
      const auto amount = std::int64_t{encoding.field(21, 10)} << 12 * encoding.field(22, 22);
      return result_of(encoding, Kind::set, sum_target(encoding),
                       {.base = encoding.register_or_sp(5), .offset = encoding.bit(30) ? -amount : amount});
    }
    case 4:
      return logical_immediate(encoding);
    case 5:
      return move_wide(encoding);
    case 6:
      return bit_field(encoding);
    case 7:
      return writing(Kind::number, encoding.register_at(0));
    default:
      return std::nullopt;
  }
}

Decoded decode_data_register(A64Encoding encoding) {
  if (!encoding.bit(28)) return encoding.bit(24) ? add_register(encoding) : logical_register(encoding);
  if (encoding.bit(24)) return multiply(encoding);
  switch (encoding.field(23, 21)) {
    case 0:  // ADC and SBC
      return result_of(encoding, Kind::forget, encoding.register_at(0));
    case 2:  // CCMP
      return isa::Instruction{};
    case 4:
      return select(encoding);
    case 6: {
      // Divisions, shifts and counts give numbers. Reversing or signing may give an address.
      const bool gives_number = !encoding.bit(30) || encoding.field(20, 11) == 2;
      return result_of(encoding, gives_number ? Kind::number : Kind::forget, encoding.register_at(0));
    }
    default:
      return std::nullopt;
  }
}

Decoded decode_float_or_vector(A64Encoding encoding) {
  const auto target = encoding.register_at(0);
  if (encoding.matches(0xbfe0ec00, 0x0e002c00)) {  // SMOV and UMOV
    return writing(encoding.bit(30) && encoding.bit(12) ? Kind::forget : Kind::number, target);
  }
  const bool converts = encoding.matches(0x7f20fc00, 0x1e200000) || encoding.matches(0x7f200000, 0x1e000000);
  const auto opcode = encoding.field(18, 16);
  if (!converts || opcode == 2 || opcode == 3 || opcode == 7) return isa::Instruction{};
  return result_of(encoding, opcode == 6 ? Kind::forget : Kind::number, target);  // 6 is FMOV.
}

// Loads and stores.

bool is_vector(A64Encoding encoding) { return encoding.bit(26); }

// For the register whose field starts at `low`.
isa::Effect access(A64Encoding encoding, bool loads, unsigned low, isa::Sum address, std::uint32_t size) {
  return {loads ? Kind::load : Kind::store, is_vector(encoding) ? no_register : encoding.register_at(low), address,
          static_cast<std::uint16_t>(size), is_vector(encoding) && (size == 4 || size == 8)};
}

isa::Instruction prefetch(isa::Sum address) {
  isa::Instruction result;
  result.effects.push_back({Kind::load, no_register, address});
  return result;
}

isa::Instruction one_or_two(A64Encoding encoding, bool loads, isa::Sum address, std::uint32_t size,
                            bool is_pair = false) {
  isa::Instruction result;
  result.effects.push_back(access(encoding, loads, 0, address, size));
  address.offset += size;
  if (is_pair) result.effects.push_back(access(encoding, loads, 10, address, size));
  return result;
}

isa::Instruction written_back(isa::Instruction instruction, isa::Sum base) {
  instruction.effects.push_back({Kind::set, base.base, base});
  return instruction;
}

Decoded ordered(A64Encoding encoding) {
  const bool loads = encoding.bit(22);
  const bool is_pair = encoding.bit(21);
  const bool is_exclusive = !encoding.bit(23);
  if (is_pair && (!is_exclusive || !encoding.bit(31))) return std::nullopt;  // CAS
  auto result =
      one_or_two(encoding, loads, {.base = encoding.register_or_sp(5)}, 1U << encoding.field(31, 30), is_pair);
  const auto status = encoding.register_at(16);
  if (is_exclusive && !loads && status != no_register) result.effects.push_back({Kind::number, status});
  return result;
}

// LD1 to LD4 and their stores.
isa::Instruction structures(A64Encoding encoding) {
  constexpr std::array<std::uint8_t, 16> registers{4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
  std::uint32_t size = (encoding.bit(30) ? 16U : 8U) * registers[encoding.field(15, 12)];
  if (encoding.bit(24)) {
    const auto scale = encoding.field(15, 14);
    const auto lane = scale == 3 ? encoding.field(11, 10) : scale == 2 ? 2 + encoding.field(10, 10) : scale;
    size = (2 * encoding.field(13, 13) + encoding.field(21, 21) + 1) << lane;
  }
  const auto base = encoding.register_or_sp(5);
  auto result = one_or_two(encoding, encoding.bit(22), {.base = base}, size);
  result.effects[0].is_float = false;
  if (!encoding.bit(23)) return result;
  const auto step = encoding.register_at(16);
  return written_back(result, {.base = base, .index = step, .offset = step == no_register ? size : 0});
}

isa::Instruction literal(A64Encoding encoding, std::uint64_t address) {
  const isa::Sum place{.offset = relative(address, 4 * encoding.signed_field(23, 5))};
  const auto opcode = encoding.field(31, 30);
  if (opcode == 3) return prefetch(place);
  return one_or_two(encoding, true, place, 4U << (is_vector(encoding) ? opcode : opcode % 2));
}

isa::Instruction pair(A64Encoding encoding) {
  const auto size = 4U << encoding.field(31, is_vector(encoding) ? 30 : 31);
  const isa::Sum moved{.base = encoding.register_or_sp(5), .offset = size * encoding.signed_field(21, 15)};
  const bool is_after = encoding.field(24, 23) == 1;
  const auto result =
      one_or_two(encoding, encoding.bit(22), is_after ? isa::Sum{.base = moved.base} : moved, size, true);
  return encoding.bit(23) ? written_back(result, moved) : result;
}

Decoded single(A64Encoding encoding) {
  const auto scale = is_vector(encoding) && encoding.bit(23) ? 4 : encoding.field(31, 30);
  const auto at = [&](isa::Sum address) {
    if (!is_vector(encoding) && scale == 3 && encoding.bit(23)) return prefetch(address);
    return one_or_two(encoding, encoding.bit(22) || (!is_vector(encoding) && encoding.bit(23)), address, 1U << scale);
  };
  const auto base = encoding.register_or_sp(5);
  if (encoding.bit(24)) return at({.base = base, .offset = encoding.field(21, 10) << scale});
  if (encoding.bit(21)) {
    if (encoding.field(11, 10) != 2) return std::nullopt;  // An atomic, or LDRAA.
    return at(extended_sum(base, encoding.register_at(16), encoding.field(15, 13), encoding.bit(12) ? scale : 0));
  }
  const isa::Sum moved{.base = base, .offset = encoding.signed_field(20, 12)};
  if (!encoding.bit(10)) return at(moved);
  return written_back(at(encoding.bit(11) ? moved : isa::Sum{.base = base}), moved);
}

Decoded decode_transfer(A64Encoding encoding, std::uint64_t address) {
  switch (encoding.field(29, 28)) {
    case 0:
      return is_vector(encoding) ? structures(encoding) : ordered(encoding);
    case 1:
      return encoding.bit(24) ? Decoded{} : literal(encoding, address);
    case 2:
      return pair(encoding);
    default:
      return single(encoding);
  }
}

// Branches and system instructions.

isa::Instruction flowing(Flow flow) {
  isa::Instruction result;
  result.flow = flow;
  return result;
}

isa::Instruction branch(Flow flow, std::uint64_t address, std::int64_t words, bool may_skip) {
  auto result = flowing(flow);
  result.targets = {static_cast<std::uint64_t>(relative(address, 4 * words))};
  result.may_skip = may_skip;
  return result;
}

// The hints that sign and authenticate a pointer leave it pointing where it did.
isa::Instruction system_instruction(A64Encoding encoding) {
  const auto operand = encoding.register_at(0);
  if (encoding.matches(0xffffffe0, 0xd53bd040)) return writing(Kind::set, operand, {.base = isa::thread_pointer});
  if (encoding.bit(21)) return writing(Kind::forget, operand);
  isa::Instruction result;
  result.is_padding = encoding.bits == 0xd503201f;
  const bool zeroes_block = encoding.matches(0xffffffe0, 0xd50b7420);  // DC ZVA
  if (zeroes_block) result.effects.push_back({Kind::store, isa::no_register, {.base = operand}});
  return result;
}

Decoded decode_control(A64Encoding encoding, std::uint64_t address) {
  if (encoding.field(30, 26) == 5) {
    return branch(encoding.bit(31) ? Flow::call : Flow::jump, address, encoding.signed_field(25, 0), false);
  }
  if (encoding.field(30, 26) == 13) {  // CBZ and TBZ
    return branch(Flow::jump, address, encoding.signed_field(encoding.bit(25) ? 18 : 23, 5), true);
  }
  if (encoding.field(31, 24) == 0x54) {
    return branch(Flow::jump, address, encoding.signed_field(23, 5), encoding.field(3, 0) < 14);
  }
  if (encoding.field(31, 24) == 0xd4) {
    return encoding.field(23, 21) == 0 ? writing(Kind::forget, 0) : flowing(Flow::stop);  // SVC, or BRK
  }
  if (encoding.field(31, 22) == 0x354) return system_instruction(encoding);
  if (encoding.field(31, 25) != 0x6b) return std::nullopt;
  switch (encoding.field(23, 21)) {
    case 0:
      return flowing(Flow::jump);
    case 1:
      return flowing(Flow::call);
    default:
      return flowing(Flow::leave);
  }
}

}  // namespace

std::optional<isa::Instruction> decode(std::uint32_t bits, std::uint64_t address) {
  const A64Encoding encoding{bits};
  if (encoding.field(31, 16) == 0) return flowing(Flow::stop);  // UDF
  if (encoding.field(28, 26) == 4) return decode_data_immediate(encoding, address);
  if (encoding.field(28, 26) == 5) return decode_control(encoding, address);
  if (!encoding.bit(27)) return std::nullopt;
  if (!encoding.bit(25)) return decode_transfer(encoding, address);
  return encoding.bit(26) ? decode_float_or_vector(encoding) : decode_data_register(encoding);
}

}  // namespace sonde::arm64
