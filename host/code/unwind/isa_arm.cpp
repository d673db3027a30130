#include <elf.h>

#include "host/code/unwind/arm/code_map.hpp"
#include "host/code/unwind/isa.hpp"

namespace sonde::unwind {
namespace {

Isa arm_registers() {
  Isa isa;
  isa.machine = EM_ARM;
  isa.perf_registers = perf_in_order(16, {{32, 15}});  // An arm64 kernel has the PC last.
  isa.dwarf_numbers = counting(16);
  isa.sp = 13;
  isa.link = 14;
  isa.pc = 15;
  isa.callee_saved = slot_range(4, 11);
  isa.code_order = std::endian::little;
  isa.call_precedes = arm::call_precedes;
  return isa;
}

// The ways to write "mov r7, #number; svc 0".
std::vector<std::vector<Pattern>> arm_system_calls(std::uint64_t number) {
  return {{{4, 0xe3a0'7000 | number}, {4, 0xef00'0000, 0xff'ffff}},
          {{2, 0x2700 | number}, {2, 0xdf00, 0xff}},
          {{4, 0x0000'f04f | (0x0700 | number) << 16}, {2, 0xdf00, 0xff}}};
}

}  // namespace

// r0 to r15 lie 32 bytes into a ucontext, which may follow a siginfo (arch/arm/kernel/signal.h).
Rule arm_signal_rule(bool with_info) { return arm_registers().signal_rule(with_info ? 160 : 32, counting(16)); }

const Isa& arm_isa() {
  static const Isa table = [] {
    Isa isa = arm_registers();
    for (auto& code : arm_system_calls(119)) isa.idioms.push_back({std::move(code), arm_signal_rule(false), 0});
    for (auto& code : arm_system_calls(173)) isa.idioms.push_back({std::move(code), arm_signal_rule(true), 0});

    // clone's child calls the thread's function through a register, and exits.
    const Rule entry = Rule::thread_entry(UnwindMethod::stub);
    for (auto& code : arm_system_calls(1)) {
      code.insert(code.begin(), code.back().size == 4 ? Pattern{4, 0xe12f'ff30, 15} : Pattern{2, 0x4780, 0x78});
      isa.idioms.push_back({std::move(code), entry, 1});
    }
    // glibc's __startcontext: movs r0, r4; bne setcontext; b exit.
    isa.idioms.push_back({{{4, 0xe1b0'0004}, {4, 0x1a00'0000, 0xff'ffff}, {4, 0xea00'0000, 0xff'ffff}}, entry, 0});

    // PLT entries: add ip, pc, #; add ip, ip, #; ldr pc, [ip, #]!. Thumb callers may enter by a "bx pc" before one.
    const Rule leaf = isa.leaf_rule(UnwindMethod::stub);
    const Pattern from_pc{4, 0xe28f'c000, 0xfff};
    const Pattern add{4, 0xe28c'c000, 0xfff};
    const Pattern jump{4, 0xe5bc'f000, 0xfff};
    isa.idioms.push_back({{from_pc, add, jump}, leaf});
    isa.idioms.push_back({{from_pc, add, add, jump}, leaf});
    isa.idioms.push_back({{{4, 0x4778, 0xffff'0000}, from_pc}, leaf});
    return isa;
  }();
  return table;
}

}  // namespace sonde::unwind
