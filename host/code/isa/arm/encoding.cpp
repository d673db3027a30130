#include "host/code/isa/arm/encoding.hpp"

#include <algorithm>
#include <array>

namespace sonde::arm {
namespace {

void add_word(ArmInstruction& instruction, Register number) {
  instruction.words |= std::uint64_t{number} << 4 * instruction.word_count++;
  if (instruction.operation == Operation::load) instruction.writes |= bit_of(number);
}

ArmInstruction register_from_coprocessor(Encoding encoding) {
  const Register destination = encoding.register_at(12);
  if (destination == pc) {
    ArmInstruction result = writing();
    result.flags = Flags::set;
    return result;
  }
  const bool is_tpidruro = encoding.matches(0x00ff0fff, 0x001d0f70);
  return is_tpidruro ? detailed(computing(Operation::thread_pointer, destination, no_register)) : writing(destination);
}

std::uint32_t vector_bytes(Encoding encoding) {
  constexpr std::array<std::uint8_t, 16> registers{4, 4, 4, 4, 3, 3, 3, 1, 2, 2, 2};
  if (!encoding.bit(23)) return 8U * registers[encoding.field(11, 8)];
  const bool to_all_lanes = encoding.field(11, 10) == 3;
  return (encoding.field(9, 8) + 1) << (to_all_lanes ? std::min(encoding.field(7, 6), 2U) : encoding.field(11, 10));
}

}  // namespace

ArmInstruction transfer(bool load, std::uint32_t bytes, Addressing addressing, Register first, Register second) {
  ArmInstruction result = plain(load ? Operation::load : Operation::store, 0, addressing.base);
  result.bytes = static_cast<std::uint16_t>(bytes);
  if (addressing.before) result.value = addressing.offset;
  if (addressing.write_back) {
    if (addressing.base == pc) return {};
    result.step = addressing.offset;
    result.writes = bit_of(addressing.base);
  }
  if (bytes < 4) {
    result.destination = first;
    if (load) result.writes |= bit_of(first);
    return result;
  }
  if (first != no_register) add_word(result, first);
  if (second != no_register) add_word(result, second);
  return result;
}

ArmInstruction ordered_transfer(bool load, std::uint32_t bytes, Addressing addressing, Register first, Register second,
                                Register status) {
  ArmInstruction result = detailed(transfer(load, bytes, addressing, first, bytes == 8 ? second : no_register));
  if (!load) result.writes = bit_of(status);
  return result;
}

ArmInstruction as_prefetch(ArmInstruction load) {
  if (load.operation != Operation::load || load.changes(load.source == pc ? no_register : load.source))
    return writing();
  ArmInstruction result =
      indexed(plain(Operation::prefetch, load.value, load.source), load.index, load.shift, load.index_use);
  return detailed(result);
}

ArmInstruction transfer_many(bool load, Register base, std::uint32_t list, bool up, bool before, bool write_back) {
  if (list == 0 || base == pc) return {};
  const auto bytes = 4 * static_cast<std::uint32_t>(std::popcount(list));
  ArmInstruction result = transfer(load, bytes, {base, with_sign(bytes, up), false, write_back});
  result.value = up ? (before ? 4 : 0) : (before ? 0 : 4) - bytes;
  for (; list != 0; list &= list - 1) add_word(result, static_cast<Register>(std::countr_zero(list)));
  return result;
}

ArmInstruction decode_coprocessor(Encoding encoding) {
  const bool load = encoding.bit(20);
  const Register first = encoding.register_at(12);
  const Register base = encoding.register_at(16);
  // MRC and its VFP forms write the flags where they name the PC.
  if (encoding.bit(25)) return load && encoding.bit(4) ? register_from_coprocessor(encoding) : writing();
  if (encoding.field(24, 21) == 2) return load ? writing(first, base) : writing();
  const bool before = encoding.bit(24);
  const bool up = encoding.bit(23);
  const bool write_back = encoding.bit(21);
  if (!before && !up && !write_back) return {};
  const auto offset = 4 * encoding.field(7, 0);
  const bool is_vfp = encoding.field(11, 9) == 5;
  const auto vfp_bytes = before && !write_back ? (encoding.bit(8) ? 8 : 4) : offset;
  ArmInstruction result = transfer(load, is_vfp ? vfp_bytes : 0, {base, with_sign(offset, up), before, write_back});
  if (is_vfp) result.float_bytes = encoding.bit(8) ? 8 : 4;
  return result;
}

// VLD1 to VLD4 and their stores. They are only a detail: no compiler moves the stack pointer with them.
ArmInstruction decode_vector_transfer(Encoding encoding) {
  const Register base = encoding.register_at(16);
  const Register step = encoding.register_at(0);
  if (base == pc) return step == pc ? writing() : writing(pc);
  const auto bytes = vector_bytes(encoding);
  const auto result = detailed(transfer(encoding.bit(21), bytes, {base, step == sp ? bytes : 0, false, step != pc}));
  return step == pc || step == sp ? result : indexed(result, step, 0, {.is_step = true});
}

}  // namespace sonde::arm
