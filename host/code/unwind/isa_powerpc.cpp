#include <elf.h>

#include "host/code/unwind/isa.hpp"

namespace sonde::unwind {
namespace {

// A branch, a conditional one, or one to the link or count register, with the bit that sets the link register.
bool powerpc_call_precedes(const ElfFile& program, std::uint64_t return_address) {
  const auto code = code_at(program, return_address - 4, 4, program.abi().byte_order).value_or(0);
  const auto opcode = code >> 26;
  const auto extended = code >> 1 & 0x3ff;
  const bool is_branch = opcode == 16 || opcode == 18 || (opcode == 19 && (extended == 16 || extended == 528));
  return return_address % 4 == 0 && is_branch && code % 2 == 1;
}

// The vdso describes its signal trampolines in CFI, where the saved PC is column 67.
Isa powerpc_of(WordSize word_size) {
  Isa isa;
  isa.machine = word_size == WordSize::bits64 ? EM_PPC64 : EM_PPC;
  isa.word_size = word_size;
  isa.perf_registers = perf_in_order(32, {{32, 33}, {36, 32}});
  isa.dwarf_numbers = counting(32, {65, 67});
  isa.sp = 1;
  isa.link = 32;
  isa.pc = 33;
  isa.callee_saved = slot_range(14, 31);
  isa.has_back_chain = true;
  isa.call_precedes = powerpc_call_precedes;
  if (word_size == WordSize::bits64) {
    isa.red_zone = 288;
    return isa;  // The linker gives its stubs CFI.
  }

  // The end of glibc's makecontext: mr. r3, r31; beq +8; bl setcontext.
  isa.idioms.push_back(
      {{{4, 0x7fe3'fb79}, {4, 0x4182'0008}, {4, 0x4800'0001, 0x3ff'fffc}}, Rule::thread_entry(UnwindMethod::stub), 0});
  // Call stubs: [addis r11, ...;] lwz r11, ...; mtctr r11; bctr.
  const Rule leaf = isa.leaf_rule(UnwindMethod::stub);
  isa.idioms.push_back(
      {{{4, 0x3d60'0000, 0x1f'ffff}, {4, 0x816b'0000, 0xffff}, {4, 0x7d69'03a6}, {4, 0x4e80'0420}}, leaf});
  isa.idioms.push_back({{{4, 0x817e'0000, 0xffff}, {4, 0x7d69'03a6}, {4, 0x4e80'0420}}, leaf});
  // glibc's clone has no CFI from its system call on. The child has a null back chain there, and so is an entry.
  Rule in_clone = isa.leaf_rule(UnwindMethod::stub, 32);
  for (std::uint8_t slot = 28; slot <= 31; ++slot)
    in_clone.saved.push_back({slot, RegisterRule::at_cfa((slot - 32) * 4)});
  isa.idioms.push_back({{{4, 0x3800'0078}, {4, 0x4400'0002}, {4, 0x2c83'0000}, {4, 0x4cc6'1902}}, in_clone});
  return isa;
}

}  // namespace

const Isa& powerpc_isa(WordSize word_size) {
  static const Isa narrow = powerpc_of(WordSize::bits32);
  static const Isa wide = powerpc_of(WordSize::bits64);
  return word_size == WordSize::bits64 ? wide : narrow;
}

}  // namespace sonde::unwind
