#include <array>

#include "common/abi/target.hpp"
#include "host/code/isa/arm/encoding.hpp"

namespace sonde::arm {
namespace {

enum ArmOpcode : std::uint32_t {
  arm_and = 0,
  arm_sub = 2,
  arm_rsb = 3,
  arm_add = 4,
  arm_cmp = 10,
  arm_mov = 13,
  arm_mvn = 15
};

bool only_sets_flags(Encoding encoding) { return encoding.field(24, 23) == 2; }

ArmInstruction arm_data_immediate(Encoding encoding) {
  const Register destination = encoding.register_at(12);
  const Register source = encoding.register_at(16);
  const auto value = std::rotr(encoding.field(7, 0), static_cast<int>(2 * encoding.field(11, 8)));
  switch (encoding.field(24, 21)) {
    case arm_and:
      return masked(destination, value);
    case arm_rsb:
      return numeric(destination);
    case arm_sub:
      return computing(Operation::add, destination, source, 0 - value);
    case arm_add:
      return computing(Operation::add, destination, source, value);
    case arm_cmp:
      return plain(Operation::compare, value, source);
    case arm_mov:
      return computing(Operation::set, destination, no_register, value);
    case arm_mvn:
      return computing(Operation::set, destination, no_register, ~value);
    default:
      return only_sets_flags(encoding) ? writing() : writing(destination);
  }
}

ArmInstruction arm_data_register(Encoding encoding) {
  if (only_sets_flags(encoding)) return writing();
  const Register destination = encoding.register_at(12);
  const Register index = encoding.register_at(0);
  const auto opcode = encoding.field(24, 21);
  const Register source = encoding.register_at(16);
  const bool is_scrambled = encoding.field(6, 4) != 0;
  if (opcode == arm_mov && encoding.field(11, 4) == 0) return computing(Operation::add, destination, index);
  if (opcode == arm_mov)
    return is_scrambled ? numeric(destination) : shifted_left(destination, index, encoding.field(11, 7));
  if (opcode == arm_rsb) return reverse_difference(destination, source, index, encoding.field(11, 4) != 0);
  if (opcode != arm_add && opcode != arm_sub) return writing(destination);
  if (is_scrambled) return source == pc ? writing(destination) : accumulating(destination, source, index);
  const auto operation = opcode == arm_add ? Operation::add : Operation::subtract;
  return indexed(computing(operation, destination, source), index, encoding.field(11, 7));
}

Addressing arm_addressing(Encoding encoding, std::uint32_t offset) {
  const bool before = encoding.bit(24);
  return {encoding.register_at(16), with_sign(offset, encoding.bit(23)), before, !before || encoding.bit(21)};
}

IndexUse arm_index_use(Encoding encoding, bool is_scrambled) {
  return {.is_subtracted = !encoding.bit(23), .is_scrambled = is_scrambled, .is_step = !encoding.bit(24)};
}

// Halfwords, signed bytes and register pairs.
ArmInstruction arm_extra_transfer(Encoding encoding) {
  const bool immediate = encoding.bit(22);
  const auto addressing = arm_addressing(encoding, immediate ? encoding.field(11, 8) << 4 | encoding.field(3, 0) : 0);
  const Register first = encoding.register_at(12);
  const auto form = encoding.field(6, 5);
  const bool is_pair = !encoding.bit(20) && form != 1;
  if (first == pc || (is_pair && (first % 2 != 0 || first == lr))) return {};
  const auto result = is_pair ? transfer(form == 2, 8, addressing, first, static_cast<Register>(first + 1))
                              : transfer(encoding.bit(20), form == 2 ? 1 : 2, addressing, first);
  return immediate ? result : indexed(result, encoding.register_at(0), 0, arm_index_use(encoding, false));
}

ArmInstruction arm_multiply_or_exclusive(Encoding encoding) {
  const Register low = encoding.register_at(12);
  if (!encoding.bit(24)) {
    const bool is_long = encoding.bit(23) || encoding.field(23, 20) == 4;
    if (is_long) return numeric(encoding.register_at(16), low);
    const auto sum = accumulating(encoding.register_at(16), encoding.bit(21) ? low : pc, encoding.register_at(0));
    return multiplying(sum, encoding.register_at(0), encoding.register_at(8));
  }
  const Addressing addressing{encoding.register_at(16)};
  const bool load = encoding.bit(20) || !encoding.bit(23);  // SWP counts as a load.
  if (load && low == pc) return writing();
  constexpr std::array<std::uint8_t, 4> bytes{4, 8, 1, 2};
  const Register first = load ? low : encoding.register_at(0);
  // STL gives no status.
  return ordered_transfer(load, encoding.bit(23) || !encoding.bit(21) ? bytes[encoding.field(22, 21)] : 4, addressing,
                          first, static_cast<Register>(first + 1), low == pc ? no_register : low);
}

ArmInstruction arm_miscellaneous(Encoding encoding) {
  const auto opcode = encoding.field(22, 21);
  if (encoding.bit(7)) {
    if (opcode == 0) return accumulating(encoding.register_at(16), encoding.register_at(12), encoding.register_at(0));
    return numeric(encoding.register_at(16), opcode == 2 ? encoding.register_at(12) : no_register);
  }
  if (encoding.matches(0x0ffffff0, 0x012fff10)) return plain(Operation::exchange, 0, encoding.register_at(0));
  if (encoding.matches(0x0ffffff0, 0x012fff30)) return plain(Operation::call_register, 0, encoding.register_at(0));
  switch (encoding.field(6, 4)) {
    case 0:
      return opcode % 2 == 0 ? numeric(encoding.register_at(12)) : writing();
    case 1:
      return opcode == 3 ? numeric(encoding.register_at(12)) : ArmInstruction{};
    case 4:
    case 5:
      return numeric(encoding.register_at(12));
    case 7:
      return opcode == 1 ? writing() : ArmInstruction{};  // A debugger may go on after BKPT.
    default:
      return {};
  }
}

ArmInstruction arm_single_transfer(Encoding encoding) {
  const bool immediate = !encoding.bit(25);
  const auto addressing = arm_addressing(encoding, immediate ? encoding.field(11, 0) : 0);
  const auto result = transfer(encoding.bit(20), encoding.bit(22) ? 1 : 4, addressing, encoding.register_at(12));
  const auto use = arm_index_use(encoding, encoding.field(6, 5) != 0);
  return immediate ? result : indexed(result, encoding.register_at(0), encoding.field(11, 7), use);
}

ArmInstruction arm_media(Encoding encoding) {
  if (encoding.matches(0x0ff000f0, 0x07f000f0)) return plain(Operation::trap);
  const auto opcode = encoding.field(24, 20);
  if (opcode == 20) return numeric(encoding.register_at(16), encoding.register_at(12));
  const Register destination = encoding.register_at(opcode >= 16 && opcode <= 24 ? 16 : 12);
  const bool extends = encoding.matches(0x01a000f0, 0x00a00070);
  if (extends) return accumulating(destination, encoding.register_at(16), encoding.register_at(0));
  // BFC, BFI, SEL and REV may leave an address.
  const bool may_keep = encoding.field(24, 21) == 14 || opcode == 8 || encoding.matches(0x01f000f0, 0x00b00030);
  return may_keep ? writing(destination) : numeric(destination);
}

std::uint32_t arm_target(Encoding encoding, std::uint32_t address) {
  return address + 8 + extend_sign(encoding.field(23, 0) << 2, 26);
}

ArmInstruction arm_unconditional(Encoding encoding, std::uint32_t address) {
  switch (encoding.field(27, 25)) {
    case 1:
      return writing();
    case 2:
    case 3:
      if (encoding.matches(0x0f100000, 0x04000000)) return decode_vector_transfer(encoding);
      if (encoding.field(15, 12) != 15) return {};
      if (encoding.field(21, 20) != 1) return writing();  // A barrier.
      return as_prefetch(arm_single_transfer({encoding.bits | 1U << 24}));
    case 5:
      return plain(Operation::call, arm_target(encoding, address) + 2 * encoding.field(24, 24) + 1);
    case 6:
    case 7:
      return encoding.field(27, 24) == 15 ? ArmInstruction{} : decode_coprocessor(encoding);
    default:
      return encoding.matches(0x0ffffdff, 0x01010000) ? writing() : ArmInstruction{};  // SETEND
  }
}

ArmInstruction arm_conditional(Encoding encoding, std::uint32_t address) {
  const bool is_special = encoding.matches(0x01900000, 0x01000000);  // A comparison that would set no flags.
  switch (encoding.field(27, 25)) {
    case 0:
      if (encoding.matches(0xf0, 0x90)) return arm_multiply_or_exclusive(encoding);
      if (encoding.matches(0x90, 0x90)) return arm_extra_transfer(encoding);
      return is_special ? arm_miscellaneous(encoding) : arm_data_register(encoding);
    case 1:
      if (!is_special) return arm_data_immediate(encoding);
      if (encoding.bit(21)) return writing();
      return computing(encoding.bit(22) ? Operation::set_top : Operation::set, encoding.register_at(12), no_register,
                       encoding.field(19, 16) << 12 | encoding.field(11, 0));
    case 2:
      return arm_single_transfer(encoding);
    case 3:
      return encoding.bit(4) ? arm_media(encoding) : arm_single_transfer(encoding);
    case 4:
      if (encoding.bit(22)) return {};
      return transfer_many(encoding.bit(20), encoding.register_at(16), encoding.field(15, 0), encoding.bit(23),
                           encoding.bit(24), encoding.bit(21));
    case 5:
      return plain(encoding.bit(24) ? Operation::call : Operation::branch, arm_target(encoding, address));
    default:
      return encoding.field(27, 24) == 15 ? plain(Operation::system_call) : decode_coprocessor(encoding);
  }
}

bool arm_sets_flags(Encoding encoding) {
  if (encoding.field(31, 28) > always || encoding.field(27, 26) != 0) return false;
  if (encoding.matches(0x02000090, 0x90))
    return encoding.matches(0x011000f0, 0x00100090);  // Of these, only multiplies.
  const bool is_msr = encoding.matches(0x01f80000, 0x01280000) && (encoding.bit(25) || encoding.field(7, 4) == 0);
  return encoding.bit(20) || is_msr;
}

}  // namespace

ArmInstruction decode_arm(ByteView code, std::endian order, std::uint32_t address) {
  if (code.size() < 4 || address % 4 != 0) return {};
  const Encoding encoding{load<std::uint32_t>(code.data(), order)};
  const auto condition = static_cast<std::uint8_t>(encoding.field(31, 28));
  ArmInstruction result =
      condition > always ? arm_unconditional(encoding, address) : arm_conditional(encoding, address);
  if (condition < always) result.condition = condition;
  if (encoding.bits == 0xe320f000 || encoding.bits == 0xe1a00000) result = plain(Operation::padding);
  if (arm_sets_flags(encoding)) result.flags = Flags::set;
  result.size = 4;
  return result;
}

}  // namespace sonde::arm
