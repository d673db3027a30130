// Loads and stores.
#include <array>

#include "host/code/isa/arm64/encoding.hpp"

namespace sonde::arm64 {
namespace {

using isa::no_register;

bool is_vector(Encoding encoding) { return encoding.bit(26); }

// For the register whose field starts at `low`.
isa::Effect access(Encoding encoding, bool loads, unsigned low, isa::Sum address, std::uint32_t size) {
  return {loads ? Kind::load : Kind::store, is_vector(encoding) ? no_register : encoding.register_at(low), address,
          static_cast<std::uint16_t>(size), is_vector(encoding) && (size == 4 || size == 8)};
}

isa::Instruction prefetch(isa::Sum address) {
  isa::Instruction result;
  result.effects.push_back({Kind::load, no_register, address});
  return result;
}

isa::Instruction one_or_two(Encoding encoding, bool loads, isa::Sum address, std::uint32_t size, bool is_pair = false) {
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

Decoded ordered(Encoding encoding) {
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
isa::Instruction structures(Encoding encoding) {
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

isa::Instruction literal(Encoding encoding, std::uint64_t address) {
  const isa::Sum place{.offset = relative(address, 4 * encoding.signed_field(23, 5))};
  const auto opcode = encoding.field(31, 30);
  if (opcode == 3) return prefetch(place);
  return one_or_two(encoding, true, place, 4U << (is_vector(encoding) ? opcode : opcode % 2));
}

isa::Instruction pair(Encoding encoding) {
  const auto size = 4U << encoding.field(31, is_vector(encoding) ? 30 : 31);
  const isa::Sum moved{.base = encoding.register_or_sp(5), .offset = size * encoding.signed_field(21, 15)};
  const bool is_after = encoding.field(24, 23) == 1;
  const auto result =
      one_or_two(encoding, encoding.bit(22), is_after ? isa::Sum{.base = moved.base} : moved, size, true);
  return encoding.bit(23) ? written_back(result, moved) : result;
}

Decoded single(Encoding encoding) {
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

}  // namespace

Decoded decode_transfer(Encoding encoding, std::uint64_t address) {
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

}  // namespace sonde::arm64
