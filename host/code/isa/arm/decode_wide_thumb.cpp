#include "host/code/isa/arm/encoding.hpp"

namespace sonde::arm {
namespace {

enum WideOpcode : std::uint32_t {
  wide_and = 0,
  wide_orr = 2,
  wide_orn = 3,
  wide_add = 8,
  wide_sub = 13,
  wide_rsb = 14
};

// Of the sixteen data-processing opcodes, Thumb leaves 5, 7, 9, 12 and 15 undefined.
bool is_data_opcode(std::uint32_t opcode) { return (0x6d5fU >> opcode & 1) != 0; }

std::uint32_t twelve_bits(Encoding encoding) {
  return encoding.field(26, 26) << 11 | encoding.field(14, 12) << 8 | encoding.field(7, 0);
}

std::uint32_t modified_immediate(Encoding encoding) {
  const Encoding packed{twelve_bits(encoding)};
  if (packed.field(11, 10) != 0) return std::rotr(0x80 | packed.field(6, 0), static_cast<int>(packed.field(11, 7)));
  const auto pattern = packed.field(9, 8);
  return packed.field(7, 0) * (pattern == 0 ? 1 : pattern == 1 ? 0x00010001 : pattern == 2 ? 0x01000100 : 0x01010101);
}

ArmInstruction wide_data_immediate(Encoding encoding) {
  const auto opcode = encoding.field(24, 21);
  const Register destination = encoding.register_at(8);
  const Register source = encoding.register_at(16);
  const auto value = modified_immediate(encoding);
  if (!is_data_opcode(opcode)) return {};
  if (destination == pc) {
    if (!encoding.bit(20)) return {};
    return opcode == wide_sub ? plain(Operation::compare, value, source) : writing();
  }
  if (opcode == wide_add || opcode == wide_sub) {
    return computing(Operation::add, destination, source, with_sign(value, opcode == wide_add));
  }
  if (opcode == wide_and) return masked(destination, value);
  if (opcode == wide_rsb) return numeric(destination);
  if (source != pc || (opcode != wide_orr && opcode != wide_orn)) return writing(destination);
  return computing(Operation::set, destination, no_register, opcode == wide_orr ? value : ~value);
}

ArmInstruction wide_plain_immediate(Encoding encoding, std::uint32_t address) {
  const auto opcode = encoding.field(24, 20);
  const Register destination = encoding.register_at(8);
  const Register source = encoding.register_at(16);
  if (destination == pc) return {};
  if (opcode == 0 || opcode == 10) {
    const auto value = with_sign(twelve_bits(encoding), opcode == 0) - (source == pc ? address % 4 : 0);
    return computing(Operation::add, destination, source, value);
  }
  if (opcode == 4 || opcode == 12) {
    return computing(opcode == 4 ? Operation::set : Operation::set_top, destination, no_register,
                     encoding.field(19, 16) << 12 | twelve_bits(encoding));
  }
  if (opcode == 22) return writing(destination);  // BFC and BFI
  return opcode >= 16 && opcode < 30 && opcode % 2 == 0 ? numeric(destination) : ArmInstruction{};
}

ArmInstruction wide_data_register(Encoding encoding) {
  const auto opcode = encoding.field(24, 21);
  const Register destination = encoding.register_at(8);
  const Register source = encoding.register_at(16);
  const Register index = encoding.register_at(0);
  const auto shift = encoding.field(14, 12) << 2 | encoding.field(7, 6);
  if (!is_data_opcode(opcode) || encoding.bit(15)) return {};
  if (destination == pc) return encoding.bit(20) ? writing() : ArmInstruction{};
  const bool is_scrambled = encoding.field(5, 4) != 0;
  if (opcode == wide_orr && source == pc) {
    if (is_scrambled) return numeric(destination);
    return shift == 0 ? computing(Operation::add, destination, index) : shifted_left(destination, index, shift);
  }
  if (opcode == wide_rsb) return reverse_difference(destination, source, index, is_scrambled || shift != 0);
  if (opcode != wide_add && opcode != wide_sub) return writing(destination);
  if (is_scrambled) return accumulating(destination, source, index);
  return indexed(computing(opcode == wide_add ? Operation::add : Operation::subtract, destination, source), index,
                 shift);
}

ArmInstruction wide_pair_or_exclusive(Encoding encoding) {
  const bool load = encoding.bit(20);
  const Register base = encoding.register_at(16);
  const Register first = encoding.register_at(12);
  const Register second = encoding.register_at(8);
  if (encoding.bit(24) || encoding.bit(21)) {
    if (first == pc || second == pc) return {};
    const auto offset = with_sign(4 * encoding.field(7, 0), encoding.bit(23));
    return transfer(load, 8, {base, offset, encoding.bit(24), encoding.bit(21)}, first, second);
  }
  if (!encoding.bit(23)) return ordered_transfer(load, 4, {base, 4 * encoding.field(7, 0)}, first, no_register, second);
  if (!load || encoding.field(7, 5) != 0) {
    const Register status = encoding.register_at(0);
    return ordered_transfer(load, 1U << encoding.field(5, 4), {base}, first, encoding.bit(6) ? second : no_register,
                            status == pc ? no_register : status);
  }
  if (encoding.field(15, 8) != 0xf0) return {};
  ArmInstruction result =
      indexed(plain(Operation::table_branch, 0, base), encoding.register_at(0), encoding.field(4, 4));
  result.bytes = encoding.bit(4) ? 2 : 1;
  return result;
}

ArmInstruction wide_single_transfer(Encoding encoding) {
  const bool load = encoding.bit(20);
  const Register base = encoding.register_at(16);
  const Register operand = encoding.register_at(12);
  const auto bytes = 1U << encoding.field(22, 21);
  if (bytes == 8 || (encoding.bit(24) && bytes == 4) || (!load && (base == pc || operand == pc))) return {};
  if (base == pc || encoding.bit(23)) {
    return transfer(load, bytes, {base, with_sign(encoding.field(11, 0), encoding.bit(23))}, operand);
  }
  if (encoding.field(11, 6) == 0) {
    return indexed(transfer(load, bytes, {base}, operand), encoding.register_at(0), encoding.field(5, 4));
  }
  if (!encoding.bit(11) || (!encoding.bit(10) && !encoding.bit(8))) return {};
  const auto offset = with_sign(encoding.field(7, 0), encoding.bit(9));
  return transfer(load, bytes, {base, offset, encoding.bit(10), encoding.bit(8)}, operand);
}

ArmInstruction wide_transfer_or_preload(Encoding encoding) {
  const ArmInstruction result = wide_single_transfer(encoding);
  const bool preloads = encoding.bit(20) && !encoding.bit(22) && encoding.register_at(12) == pc;
  return preloads ? as_prefetch(result) : result;
}

ArmInstruction wide_branch_or_control(Encoding encoding, std::uint32_t address) {
  const auto sign = encoding.field(26, 26);
  const auto j1 = encoding.field(13, 13);
  const auto j2 = encoding.field(11, 11);
  if (encoding.bit(12) || encoding.bit(14)) {
    const auto high = sign << 2 | (j1 ^ sign ^ 1) << 1 | (j2 ^ sign ^ 1);
    const auto target =
        address + 4 + extend_sign(high << 22 | encoding.field(25, 16) << 12 | encoding.field(10, 0) << 1, 25);
    if (encoding.bit(12)) return plain(encoding.bit(14) ? Operation::call : Operation::branch, target + 1);
    return encoding.bit(0) ? ArmInstruction{} : plain(Operation::call, target - address % 4);
  }
  if (encoding.field(25, 23) != 7) {
    const auto offset = sign << 20 | j2 << 19 | j1 << 18 | encoding.field(21, 16) << 12 | encoding.field(10, 0) << 1;
    ArmInstruction result = plain(Operation::branch, address + 5 + extend_sign(offset, 21));
    result.condition = static_cast<std::uint8_t>(encoding.field(25, 22));
    return result;
  }
  if (encoding.bits == 0xf3af8000) return plain(Operation::padding);
  if (encoding.matches(0xfff0f000, 0xf7f0a000)) return plain(Operation::trap);
  if (encoding.field(26, 22) == 14) return writing();  // MSR, hints and barriers.
  return encoding.field(26, 21) == 31 ? numeric(encoding.register_at(8)) : ArmInstruction{};
}

ArmInstruction wide_multiply_or_shift(Encoding encoding) {
  const Register low = encoding.register_at(12);
  const Register destination = encoding.register_at(8);
  if (destination == pc || (!encoding.bit(24) && low != pc)) return {};
  const bool extends = encoding.matches(0x01a00080, 0x00000080);
  if (extends) return accumulating(destination, encoding.register_at(16), encoding.register_at(0));
  if (encoding.field(24, 21) == 8) {  // MLA, MLS, SMLAxy
    const auto sum = accumulating(destination, low, encoding.register_at(16));
    return encoding.bit(20) ? sum : multiplying(sum, encoding.register_at(16), encoding.register_at(0));
  }
  if (encoding.matches(0x01f000f0, 0x00900080) || encoding.matches(0x01f000f0, 0x00a00080)) {
    return writing(destination);  // REV and SEL may leave an address.
  }
  return numeric(destination, encoding.field(24, 23) == 3 && low != pc ? low : no_register);
}

ArmInstruction wide_by_group(Encoding encoding, std::uint32_t address) {
  if (encoding.field(28, 27) == 2) {
    if (encoding.bit(15)) return wide_branch_or_control(encoding, address);
    return encoding.bit(25) ? wide_plain_immediate(encoding, address) : wide_data_immediate(encoding);
  }
  if (encoding.bit(26)) return encoding.field(25, 24) == 3 ? writing() : decode_coprocessor(encoding);
  if (encoding.bit(28)) {
    if (encoding.bit(25)) return wide_multiply_or_shift(encoding);
    return encoding.bit(24) && !encoding.bit(20) ? decode_vector_transfer(encoding)
                                                 : wide_transfer_or_preload(encoding);
  }
  if (encoding.bit(25)) return wide_data_register(encoding);
  if (encoding.bit(22)) return wide_pair_or_exclusive(encoding);
  if (encoding.bit(24) == encoding.bit(23) || encoding.bit(sp)) return {};
  return transfer_many(encoding.bit(20), encoding.register_at(16), encoding.field(15, 0), encoding.bit(23),
                       encoding.bit(24), encoding.bit(21));
}

bool wide_sets_flags(Encoding encoding) {
  const bool has_s_bit = encoding.matches(0xfa008000, 0xf0000000) || encoding.matches(0xfe000000, 0xea000000) ||
                         encoding.matches(0xff8000f0, 0xfa000000);
  return has_s_bit ? encoding.bit(20) : encoding.matches(0xfff0d800, 0xf3808800);  // MSR
}

}  // namespace

ArmInstruction decode_wide_thumb(Encoding encoding, std::uint32_t address) {
  ArmInstruction result = wide_by_group(encoding, address);
  const bool reads = result.operation == Operation::load || result.detail == Operation::prefetch;
  if (reads && result.source == pc) result.value -= address % 4;
  if (wide_sets_flags(encoding)) result.flags = Flags::set;
  return result;
}

}  // namespace sonde::arm
