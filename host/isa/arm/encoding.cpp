#include "host/isa/arm/encoding.hpp"

namespace sonde::arm {
namespace {

void add_word(Instruction& instruction, Register number) {
  instruction.words |= std::uint64_t{number} << 4 * instruction.word_count++;
  if (instruction.operation == Operation::load) instruction.writes |= bit_of(number);
}

}  // namespace

Instruction transfer(bool load, std::uint32_t bytes, Addressing addressing, Register first, Register second) {
  Instruction result = plain(load ? Operation::load : Operation::store, 0, addressing.base);
  result.bytes = static_cast<std::uint16_t>(bytes);
  if (addressing.before) result.value = addressing.offset;
  if (addressing.write_back) {
    if (addressing.base == pc) return {};
    result.step = addressing.offset;
    result.writes = bit_of(addressing.base);
  }
  if (bytes < 4) {
    if (load) result.writes |= bit_of(first);
    return result;
  }
  if (first != no_register) add_word(result, first);
  if (second != no_register) add_word(result, second);
  return result;
}

Instruction transfer_many(bool load, Register base, std::uint32_t list, bool up, bool before, bool write_back) {
  if (list == 0 || base == pc) return {};
  const auto bytes = 4 * static_cast<std::uint32_t>(std::popcount(list));
  Instruction result = transfer(load, bytes, {base, with_sign(bytes, up), false, write_back});
  result.value = up ? (before ? 4 : 0) : (before ? 0 : 4) - bytes;
  for (; list != 0; list &= list - 1) add_word(result, static_cast<Register>(std::countr_zero(list)));
  return result;
}

Instruction decode_coprocessor(Encoding encoding) {
  const bool load = encoding.bit(20);
  const Register first = encoding.register_at(12);
  const Register base = encoding.register_at(16);
  // MRC and its VFP forms write the flags where they name the PC.
  if (encoding.bit(25)) return load && encoding.bit(4) && first != pc ? writing(first) : writing();
  if (encoding.field(24, 21) == 2) return load ? writing(first, base) : writing();
  const bool before = encoding.bit(24);
  const bool up = encoding.bit(23);
  const bool write_back = encoding.bit(21);
  if (!before && !up && !write_back) return {};
  const auto offset = 4 * encoding.field(7, 0);
  const bool is_vfp = encoding.field(11, 9) == 5;
  const auto vfp_bytes = before && !write_back ? (encoding.bit(8) ? 8 : 4) : offset;
  return transfer(load, is_vfp ? vfp_bytes : 0, {base, with_sign(offset, up), before, write_back});
}

// VLD1 to VLD4 and their stores. Their length is left out: no compiler moves the stack pointer with them.
Instruction decode_vector_transfer(Encoding encoding) {
  return encoding.register_at(0) == pc ? writing() : writing(encoding.register_at(16));
}

}  // namespace sonde::arm
