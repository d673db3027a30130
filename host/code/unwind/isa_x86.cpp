#include <elf.h>

#include "host/code/unwind/isa.hpp"

namespace sonde::unwind {
namespace {

// The length of an FF instruction, from the two bytes after its opcode.
std::uint64_t length_with_operand(std::uint64_t mod_rm, std::uint64_t sib) {
  const auto mod = mod_rm >> 6;
  if (mod == 3) return 2;
  const bool has_sib = (mod_rm & 7) == 4;
  const bool is_absolute = mod == 0 && ((has_sib ? sib : mod_rm) & 7) == 5;
  return (has_sib ? 3U : 2U) + (mod == 1 ? 1U : 0U) + (mod == 2 || is_absolute ? 4U : 0U);
}

// Prefixes come first, so they do not matter when reading backwards.
bool x86_call_precedes(const ElfFile& program, std::uint64_t return_address) {
  const auto byte_at = [&](std::uint64_t address) {
    return code_at(program, address, 1, std::endian::big).value_or(0);
  };
  if (byte_at(return_address - 5) == 0xe8) {
    const auto distance = code_at(program, return_address - 4, 4, std::endian::little).value_or(0);
    if (!program.bytes_from(return_address + static_cast<std::uint64_t>(sign_extend(distance, 4))).empty()) return true;
  }
  for (std::uint64_t length = 2; length <= 7; ++length) {
    const auto start = return_address - length;
    const auto mod_rm = byte_at(start + 1);
    if (byte_at(start) == 0xff && (mod_rm & 0x38) == 0x10 &&
        length_with_operand(mod_rm, byte_at(start + 2)) == length) {
      return true;
    }
  }
  return false;
}

// GNU ld gives its PLTs CFI, but lld and static links do not.
void add_plt_idioms(Isa& isa) {
  const auto word = static_cast<std::int32_t>(isa.word_bytes());
  const Rule leaf = isa.leaf_rule(UnwindMethod::stub);
  const Pattern push_index{5, 0x68'0000'0000, 0xffff'ffff, word};
  const Pattern jump{5, 0xe9'0000'0000, 0xffff'ffff};
  for (const std::uint64_t mod_rm : {0x25U, 0xa3U}) {  // An address, or an offset from ebx.
    const Pattern jump_through{6, (0xff00 | mod_rm) << 32, 0xffff'ffff};
    const Pattern push_from{6, (0xff10 | mod_rm) << 32, 0xffff'ffff, word};
    isa.idioms.push_back({{jump_through, push_index, jump}, leaf});
    isa.idioms.push_back({{push_from, jump_through}, isa.leaf_rule(UnwindMethod::stub, word)});
    isa.idioms.push_back({{jump_through, {2, 0x6690}}, leaf});
    isa.idioms.push_back({{{4, 0xf30f'1efa, 1}, jump_through}, leaf});
  }
}

}  // namespace

const Isa& x86_64_isa() {
  static const Isa table = [] {
    Isa isa;
    isa.machine = EM_X86_64;
    isa.word_size = WordSize::bits64;
    isa.perf_registers = {{0, 0},  {1, 3},  {2, 2},   {3, 1},   {4, 4},   {5, 5},   {6, 6},   {7, 7},  {8, 16},
                          {16, 8}, {17, 9}, {18, 10}, {19, 11}, {20, 12}, {21, 13}, {22, 14}, {23, 15}};
    isa.dwarf_numbers = counting(17);
    isa.sp = 7;
    isa.pc = 16;
    isa.callee_saved = slot_bit(3) | slot_bit(6) | slot_range(12, 15);
    isa.red_zone = 128;
    isa.code_order = std::endian::big;
    isa.call_precedes = x86_call_precedes;

    // mov $15, %rax; syscall. The registers lie 40 bytes into a ucontext.
    const Pattern system_call{2, 0x0f05};
    const Rule signal = isa.signal_rule(40, {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16});
    isa.idioms.push_back({{{7, 0x48'c7c0'0f00'0000}, system_call}, signal, 0});
    isa.idioms.push_back({{{5, 0xb8'0f00'0000}, system_call}, signal, 0});
    // glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi.
    isa.idioms.push_back({{{3, 0x48'89dc}, {4, 0x488b'3c24}}, Rule::thread_entry(UnwindMethod::stub), 0});
    // glibc's clone has no CFI from its system call on: test %rax, %rax; jl; je; ret. In the child this yields no
    // return address, and so a cut.
    isa.idioms.push_back(
        {{system_call, {3, 0x48'85c0}, {2, 0x7c00, 0xff}, {2, 0x7401}, {1, 0xc3}}, isa.leaf_rule(UnwindMethod::stub)});
    add_plt_idioms(isa);
    return isa;
  }();
  return table;
}

const Isa& i386_isa() {
  static const Isa table = [] {
    Isa isa;
    isa.machine = EM_386;
    isa.perf_registers = {{0, 0}, {1, 3}, {2, 1}, {3, 2}, {4, 6}, {5, 7}, {6, 5}, {7, 4}, {8, 8}};
    isa.dwarf_numbers = counting(9);
    isa.sp = 4;
    isa.pc = 8;
    isa.callee_saved = slot_bit(3) | slot_range(5, 7);
    isa.code_order = std::endian::big;
    isa.call_precedes = x86_call_precedes;

    // The registers follow four segment selectors. Before those is the signal's number, and in an rt frame also two
    // pointers, a siginfo and the head of a ucontext (arch/x86/include/asm/sigframe.h).
    const Pattern system_call{2, 0xcd80};
    const std::vector<std::uint8_t> context{7, 6, 5, 4, 3, 2, 1, 0, no_slot, no_slot, 8};
    isa.idioms.push_back({{{1, 0x58, 0, -4}, {5, 0xb8'7700'0000}, system_call}, isa.signal_rule(4 + 16, context), 0});
    isa.idioms.push_back({{{5, 0xb8'ad00'0000}, system_call}, isa.signal_rule(12 + 128 + 20 + 16, context), 0});
    // The end of glibc's makecontext: lea (%esp,%ebx,4), %esp; cmpl $0, (%esp).
    isa.idioms.push_back({{{3, 0x8d'249c}, {4, 0x833c'2400}}, Rule::thread_entry(UnwindMethod::stub), 0});

    // __x86.get_pc_thunk, which crti.o has without CFI, and the parent's way out of glibc's clone3.
    isa.idioms.push_back({{{3, 0x8b'0424, 0x3800}, {1, 0xc3}}, isa.leaf_rule(UnwindMethod::stub)});
    Rule in_clone = isa.leaf_rule(UnwindMethod::stub, 8);
    in_clone.saved = {{3, Place::at_cfa(-8)}, {6, Place::at_cfa(-12)}};
    isa.idioms.push_back({{system_call, {2, 0x85c0}, {2, 0x7400, 0xff}, {1, 0x5e, 0, -4}, {1, 0x5b, 0, -4}}, in_clone});
    add_plt_idioms(isa);
    return isa;
  }();
  return table;
}

}  // namespace sonde::unwind
