#include <elf.h>

#include "host/code/unwind/isa.hpp"

namespace sonde::unwind {
namespace {

// BL, BLR, and BLR with pointer authentication.
bool arm64_call_precedes(const ElfFile& program, std::uint64_t return_address) {
  const auto code = code_at(program, return_address - 4, 4, std::endian::little).value_or(0);
  return return_address % 4 == 0 && ((code & 0xfc00'0000) == 0x9400'0000 || (code & 0xffff'fc1f) == 0xd63f'0000 ||
                                     (code & 0xfeff'f800) == 0xd63f'0800);
}

}  // namespace

const Isa& arm64_isa() {
  static const Isa table = [] {
    Isa isa;
    isa.machine = EM_AARCH64;
    isa.word_size = WordSize::bits64;
    isa.perf_registers = perf_in_order(33, {});
    isa.dwarf_numbers = counting(33);
    isa.link = 30;
    isa.sp = 31;
    isa.pc = 32;
    isa.callee_saved = slot_range(19, 29);
    isa.code_order = std::endian::little;
    isa.call_precedes = arm64_call_precedes;

    // mov x8, #139; svc 0. The registers follow a siginfo, the head of a ucontext and the fault address.
    isa.idioms.push_back({{{4, 0xd280'1168}, {4, 0xd400'0001}}, isa.signal_rule(128 + 176 + 8, counting(33)), 0});
    // glibc's __startcontext: mov x0, x19; cbnz x0, setcontext.
    const Pattern hint{4, 0xd503'201f, 0xfe0};  // NOP, BTI, or AUTIA1716.
    const Pattern next_context{4, 0xaa13'03e0};
    const Pattern resume{4, 0xb500'0000, 0xff'ffe0};
    isa.idioms.push_back({{hint, next_context, resume}, Rule::thread_entry(UnwindMethod::stub), 0});
    isa.idioms.push_back({{next_context, resume}, Rule::thread_entry(UnwindMethod::stub), 0});

    // The start and the end of glibc's _dl_runtime_resolve, whose CFI forgets the 16 bytes that the PLT has pushed.
    Rule resolving = isa.leaf_rule(UnwindMethod::stub, 16);
    resolving.return_address = Place::at_cfa(-8);
    isa.idioms.push_back({{hint, {4, 0xa9b3'27e8}}, resolving, std::nullopt, true});
    isa.idioms.push_back({{{4, 0xa8c1'7bf1, 0, -16}, {4, 0xd61f'0200}}, resolving, std::nullopt, true});

    // A PLT entry: adrp x16; ldr x17, [x16, #]; add x16, x16, #; br x17. The first one pushes x16 and x30 before that.
    const Rule leaf = isa.leaf_rule(UnwindMethod::stub);
    const Pattern page{4, 0x9000'0010, 0x60ff'ffe0};
    const Pattern load{4, 0xf940'0211, 0x3f'fc00};
    const Pattern add{4, 0x9100'0210, 0x3f'fc00};
    const Pattern jump{4, 0xd61f'0200, 0x20};
    isa.idioms.push_back({{{4, 0xa9bf'7bf0, 0, 16}, page, load, add, jump}, leaf});
    isa.idioms.push_back({{page, load, add, jump}, leaf});
    isa.idioms.push_back({{page, load, add, hint, jump}, leaf});
    isa.idioms.push_back({{hint, page, load, add}, leaf});
    isa.idioms.push_back({{page, add, jump}, leaf});  // A veneer for a far branch.
    return isa;
  }();
  return table;
}

}  // namespace sonde::unwind
