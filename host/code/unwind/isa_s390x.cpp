#include <elf.h>

#include "host/code/unwind/isa.hpp"

namespace sonde::unwind {
namespace {

// BASR, BAS, BRAS and BRASL.
bool s390x_call_precedes(const ElfFile& program, std::uint64_t return_address) {
  const auto opening = [&](std::uint64_t length) {
    return code_at(program, return_address - length, 2, std::endian::big).value_or(0);
  };
  return return_address % 2 == 0 && ((opening(2) >> 8 == 0x0d && (opening(2) & 15) != 0) || opening(4) >> 8 == 0x4d ||
                                     (opening(4) & 0xff0f) == 0xa705 || (opening(6) & 0xff0f) == 0xc005);
}

}  // namespace

const Isa& s390x_isa() {
  static const Isa table = [] {
    Isa isa;
    isa.machine = EM_S390;
    isa.word_size = WordSize::bits64;
    // A leaf keeps general registers in floating-point ones, which DWARF numbers out of order.
    const std::array<std::uint8_t, 16> floats{16, 20, 17, 21, 18, 22, 19, 23, 24, 28, 25, 29, 26, 30, 27, 31};
    isa.perf_registers = perf_in_order(16, {{33, 32}});
    for (std::uint8_t i = 0; i < 16; ++i) isa.perf_registers.push_back({static_cast<std::uint8_t>(16 + i), floats[i]});
    isa.dwarf_numbers = counting(32, {65});
    isa.link = 14;
    isa.sp = 15;
    isa.pc = 32;
    isa.callee_saved = slot_range(6, 13) | slot_range(24, 31);
    isa.cfa_bias = 160;
    isa.call_precedes = s390x_call_precedes;

    // From the PSW's address: it, the general registers, the access registers and a control word, then the floats.
    // They follow a save area and a sigcontext or, in an rt frame, a siginfo and the head of a ucontext.
    std::vector<std::uint8_t> context = counting(16);
    context.insert(context.begin(), isa.pc);
    context.resize(context.size() + 9, no_slot);
    for (const auto slot : floats) context.push_back(slot);
    isa.idioms.push_back({{{2, 0x0a77}}, isa.signal_rule(160 + 16 + 8, context), 0});
    isa.idioms.push_back({{{2, 0x0aad}}, isa.signal_rule(160 + 8 + 128 + 40 + 8, context), 0});

    // A PLT entry: larl, lg, br; then for lazy binding basr, lgf, jg. The first entry: stg, larl, mvc, lg, br.
    const Rule leaf = isa.leaf_rule(UnwindMethod::stub);
    const Pattern address{6, 0xc010'0000'0000, 0xffff'ffff};
    const Pattern load{6, 0xe310'1000'0004, 0xff'0000};
    const Pattern jump{2, 0x07f1};
    isa.idioms.push_back(
        {{address, load, jump, {2, 0x0d10}, {6, 0xe310'100c'0014}, {6, 0xc0f4'0000'0000, 0xffff'ffff}}, leaf});
    isa.idioms.push_back({{{6, 0xe310'f038'0024}, address, {6, 0xd207'f030'1008}, load, jump}, leaf});
    return isa;
  }();
  return table;
}

}  // namespace sonde::unwind
