// Instructions that compute.
#include "host/code/isa/arm64/encoding.hpp"

namespace sonde::arm64 {
namespace {

using isa::no_register;

enum LogicalOpcode : std::uint32_t { logical_and, logical_orr, logical_eor, logical_ands };

bool is_wide(Encoding encoding) { return encoding.bit(31); }

// What is worked out in 32 bits is no address.
isa::Instruction result_of(Encoding encoding, Kind kind, isa::Register target, isa::Sum sum = {}) {
  return is_wide(encoding) ? writing(kind, target, sum) : writing(Kind::number, target);
}

isa::Instruction constant(Encoding encoding, isa::Register target, std::uint64_t value) {
  return writing(Kind::set, target,
                 {.offset = static_cast<std::int64_t>(is_wide(encoding) ? value : value & UINT32_MAX)});
}

isa::Instruction shifted_left(Encoding encoding, isa::Register index, std::uint32_t shift) {
  if (index == no_register || shift == 0 || shift >= 32) return writing(Kind::number, encoding.register_at(0));
  return result_of(encoding, Kind::set, encoding.register_at(0), {.index = index, .scale = std::int64_t{1} << shift});
}

// The forms that set the flags cannot write the stack pointer.
isa::Register sum_target(Encoding encoding) {
  return encoding.bit(29) ? encoding.register_at(0) : encoding.register_or_sp(0);
}

// A run of ones, rotated within an element that is repeated.
std::uint64_t bit_mask(Encoding encoding) {
  const auto element = std::bit_floor(encoding.field(22, 22) << 6 | (encoding.field(15, 10) ^ 63) | 1);
  std::uint64_t mask = (std::uint64_t{2} << encoding.field(15, 10) % element) - 1;
  for (auto width = element; width < 64; width *= 2) mask |= mask << width;
  return std::rotr(mask, static_cast<int>(encoding.field(21, 16)));
}

isa::Instruction logical_immediate(Encoding encoding) {
  const auto opcode = encoding.field(30, 29);
  const auto target = opcode == logical_ands ? encoding.register_at(0) : encoding.register_or_sp(0);
  const auto mask = bit_mask(encoding);
  if (opcode == logical_orr && encoding.register_at(5) == no_register) return constant(encoding, target, mask);
  const bool leaves_little = (opcode == logical_and || opcode == logical_ands) && mask <= UINT32_MAX;
  return result_of(encoding, leaves_little ? Kind::number : Kind::forget, target);
}

isa::Instruction move_wide(Encoding encoding) {
  const auto target = encoding.register_at(0);
  const auto shift = 16 * encoding.field(22, 21);
  const auto value = std::uint64_t{encoding.field(20, 5)} << shift;
  if (!encoding.bit(29)) return constant(encoding, target, encoding.bit(30) ? value : ~value);
  if (shift == 16) return writing(Kind::set_high, target, {.offset = encoding.field(20, 5)});
  return result_of(encoding, Kind::forget, target);
}

isa::Instruction bit_field(Encoding encoding) {
  if (encoding.field(30, 29) == 1) return result_of(encoding, Kind::forget, encoding.register_at(0));  // BFM
  const bool shifts_left = encoding.field(15, 10) < encoding.field(21, 16);  // LSL, SBFIZ and UBFIZ
  return shifted_left(encoding, encoding.register_at(5), shifts_left ? 64 - encoding.field(21, 16) : 0);
}

isa::Instruction logical_register(Encoding encoding) {
  const auto index = encoding.register_at(16);
  const bool moves = encoding.matches(0x60e003e0, 0x200003e0);  // ORR with zero, and at most a left shift.
  if (!moves) return result_of(encoding, Kind::forget, encoding.register_at(0));
  if (encoding.field(15, 10) != 0) return shifted_left(encoding, index, encoding.field(15, 10));
  if (index == no_register) return constant(encoding, encoding.register_at(0), 0);
  return result_of(encoding, Kind::set, encoding.register_at(0), {.base = index});
}

isa::Instruction add_register(Encoding encoding) {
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

isa::Instruction select(Encoding encoding) {
  const isa::Sum choices{encoding.register_at(5), encoding.register_at(16)};
  const auto target = encoding.register_at(0);
  if (!encoding.bit(30) && !encoding.bit(10)) return result_of(encoding, Kind::choose, target, choices);
  return result_of(encoding, choices == isa::Sum{} ? Kind::number : Kind::forget, target);
}

isa::Instruction multiply(Encoding encoding) {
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

}  // namespace

Decoded decode_data_immediate(Encoding encoding, std::uint64_t address) {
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

Decoded decode_data_register(Encoding encoding) {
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

Decoded decode_float_or_vector(Encoding encoding) {
  const auto target = encoding.register_at(0);
  if (encoding.matches(0xbfe0ec00, 0x0e002c00)) {  // SMOV and UMOV
    return writing(encoding.bit(30) && encoding.bit(12) ? Kind::forget : Kind::number, target);
  }
  const bool converts = encoding.matches(0x7f20fc00, 0x1e200000) || encoding.matches(0x7f200000, 0x1e000000);
  const auto opcode = encoding.field(18, 16);
  if (!converts || opcode == 2 || opcode == 3 || opcode == 7) return isa::Instruction{};
  return result_of(encoding, opcode == 6 ? Kind::forget : Kind::number, target);  // 6 is FMOV.
}

}  // namespace sonde::arm64
