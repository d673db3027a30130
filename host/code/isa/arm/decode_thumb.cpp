#include <array>

#include "common/abi/target.hpp"
#include "host/code/isa/arm/encoding.hpp"

namespace sonde::arm {
namespace {

ArmInstruction narrow_shift_or_add(Encoding encoding) {
  const Register destination = encoding.low_register_at(0);
  const Register source = encoding.low_register_at(3);
  if (encoding.field(12, 6) == 0) return computing(Operation::add, destination, source);
  if (encoding.field(12, 11) == 0) return shifted_left(destination, source, encoding.field(10, 6));
  if (encoding.field(12, 11) != 3) return numeric(destination);
  const bool adds = !encoding.bit(9);
  if (encoding.bit(10)) return computing(Operation::add, destination, source, with_sign(encoding.field(8, 6), adds));
  return indexed(computing(adds ? Operation::add : Operation::subtract, destination, source),
                 encoding.low_register_at(6));
}

ArmInstruction narrow_immediate(Encoding encoding) {
  const Register operand = encoding.low_register_at(8);
  const auto value = encoding.field(7, 0);
  if (encoding.bit(12)) return computing(Operation::add, operand, operand, with_sign(value, !encoding.bit(11)));
  return encoding.bit(11) ? plain(Operation::compare, value, operand)
                          : computing(Operation::set, operand, no_register, value);
}

ArmInstruction narrow_registers(Encoding encoding) {
  if (!encoding.bit(10)) {
    const auto opcode = encoding.field(9, 6);
    if (opcode == 8 || opcode == 10 || opcode == 11) return writing();
    const Register target = encoding.low_register_at(0);
    if (opcode == 13) return multiplying(numeric(target), target, encoding.low_register_at(3));
    const bool gives_number = (0x029cU >> opcode & 1) != 0;  // The shifts and NEG.
    return gives_number ? numeric(target) : writing(target);
  }
  const auto destination = static_cast<Register>(encoding.field(7, 7) << 3 | encoding.field(2, 0));
  const Register source = encoding.register_at(3);
  switch (encoding.field(9, 8)) {
    case 0:
      return indexed(computing(Operation::add, destination, destination), source);
    case 1:
      return writing();
    case 2:
      return computing(Operation::add, destination, source);
    default:
      if (encoding.field(2, 0) != 0) return {};
      return plain(encoding.bit(7) ? Operation::call_register : Operation::exchange, 0, source);
  }
}

ArmInstruction narrow_indexed_transfer(Encoding encoding) {
  constexpr std::array<std::uint8_t, 8> bytes{4, 2, 1, 1, 4, 2, 1, 2};
  const auto opcode = encoding.field(11, 9);
  return indexed(transfer(opcode >= 3, bytes[opcode], {encoding.low_register_at(3)}, encoding.low_register_at(0)),
                 encoding.low_register_at(6));
}

ArmInstruction narrow_transfer(Encoding encoding, std::uint32_t bytes) {
  return transfer(encoding.bit(11), bytes, {encoding.low_register_at(3), bytes * encoding.field(10, 6)},
                  encoding.low_register_at(0));
}

ArmInstruction narrow_miscellaneous(Encoding encoding, std::uint32_t address) {
  if (encoding.matches(0x0500, 0x0100)) {
    const auto offset = encoding.field(9, 9) << 6 | encoding.field(7, 3) << 1;
    return plain(Operation::branch_if_zero, address + 5 + offset, encoding.low_register_at(0));
  }
  switch (encoding.field(11, 8)) {
    case 0:
      return computing(Operation::add, sp, sp, with_sign(4 * encoding.field(6, 0), !encoding.bit(7)));
    case 2:
      return numeric(encoding.low_register_at(0));
    case 10:
      return writing(encoding.low_register_at(0));
    case 4:
    case 5:
      return transfer_many(false, sp, encoding.field(8, 8) << lr | encoding.field(7, 0), false, true, true);
    case 6:
      return encoding.matches(0xf7, 0x50) ? writing() : ArmInstruction{};  // SETEND
    case 12:
    case 13:
      return transfer_many(true, sp, encoding.field(8, 8) << pc | encoding.field(7, 0), true, false, true);
    case 14:
      return writing();  // A debugger may go on after BKPT.
    case 15:
      if (encoding.field(3, 0) == 0) return writing();
      return encoding.field(7, 4) == 15 ? ArmInstruction{} : plain(Operation::if_then, encoding.field(7, 0));
    default:
      return {};
  }
}

ArmInstruction narrow_conditional_branch(Encoding encoding, std::uint32_t address) {
  const auto condition = static_cast<std::uint8_t>(encoding.field(11, 8));
  if (condition >= always) return plain(condition == always ? Operation::trap : Operation::system_call);
  ArmInstruction result = plain(Operation::branch, address + 5 + extend_sign(encoding.field(7, 0) << 1, 9));
  result.condition = condition;
  return result;
}

ArmInstruction decode_narrow_thumb(Encoding encoding, std::uint32_t address) {
  if (encoding.bits == 0xbf00 || encoding.bits == 0x46c0) return plain(Operation::padding);
  const Register operand = encoding.low_register_at(8);
  const auto offset = 4 * encoding.field(7, 0);
  const bool load = encoding.bit(11);
  switch (encoding.field(15, 12)) {
    case 0:
    case 1:
      return narrow_shift_or_add(encoding);
    case 2:
    case 3:
      return narrow_immediate(encoding);
    case 4:
      return load ? transfer(true, 4, {pc, offset - address % 4}, operand) : narrow_registers(encoding);
    case 5:
      return narrow_indexed_transfer(encoding);
    case 6:
      return narrow_transfer(encoding, 4);
    case 7:
      return narrow_transfer(encoding, 1);
    case 8:
      return narrow_transfer(encoding, 2);
    case 9:
      return transfer(load, 4, {sp, offset}, operand);
    case 10:
      return encoding.bit(11) ? computing(Operation::add, operand, sp, offset)
                              : computing(Operation::add, operand, pc, offset - address % 4);
    case 11:
      return narrow_miscellaneous(encoding, address);
    case 12:
      return transfer_many(load, operand, encoding.field(7, 0), true, false, !load || !encoding.bit(operand));
    case 13:
      return narrow_conditional_branch(encoding, address);
    default:
      return plain(Operation::branch, address + 5 + extend_sign(encoding.field(10, 0) << 1, 12));
  }
}

Flags narrow_flags(Encoding encoding) {
  const bool compares = encoding.matches(0xf800, 0x2800) || encoding.matches(0xff00, 0x4500) ||
                        (encoding.matches(0xff00, 0x4200) && encoding.field(7, 6) != 1);
  if (compares) return Flags::set;
  return encoding.bits < 0x4400 ? Flags::set_outside_block : Flags::kept;
}

}  // namespace

ArmInstruction decode_thumb(ByteView code, std::endian order, std::uint32_t address) {
  if (code.size() < 2 || address % 2 != 0) return {};
  const std::uint32_t first = load<std::uint16_t>(code.data(), order);
  const bool is_wide = first >= 0xe800;
  if (is_wide && code.size() < 4) return {};
  ArmInstruction result = is_wide
                              ? decode_wide_thumb({first << 16 | load<std::uint16_t>(code.data() + 2, order)}, address)
                              : decode_narrow_thumb({first}, address);
  if (!is_wide) result.flags = narrow_flags({first});
  result.size = is_wide ? 4 : 2;
  return result;
}

}  // namespace sonde::arm
