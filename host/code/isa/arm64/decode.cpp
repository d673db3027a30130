// The groups of encodings, and the one of branches and system instructions.
#include "host/code/isa/arm64/encoding.hpp"

namespace sonde::arm64 {
namespace {

using isa::Flow;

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
isa::Instruction system_instruction(Encoding encoding) {
  const auto operand = encoding.register_at(0);
  if (encoding.matches(0xffffffe0, 0xd53bd040)) return writing(Kind::set, operand, {.base = isa::thread_pointer});
  if (encoding.bit(21)) return writing(Kind::forget, operand);
  isa::Instruction result;
  result.is_padding = encoding.bits == 0xd503201f;
  const bool zeroes_block = encoding.matches(0xffffffe0, 0xd50b7420);  // DC ZVA
  if (zeroes_block) result.effects.push_back({Kind::store, isa::no_register, {.base = operand}});
  return result;
}

Decoded decode_control(Encoding encoding, std::uint64_t address) {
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
  const Encoding encoding{bits};
  if (encoding.field(31, 16) == 0) return flowing(Flow::stop);  // UDF
  if (encoding.field(28, 26) == 4) return decode_data_immediate(encoding, address);
  if (encoding.field(28, 26) == 5) return decode_control(encoding, address);
  if (!encoding.bit(27)) return std::nullopt;
  if (!encoding.bit(25)) return decode_transfer(encoding, address);
  return encoding.bit(26) ? decode_float_or_vector(encoding) : decode_data_register(encoding);
}

}  // namespace sonde::arm64
