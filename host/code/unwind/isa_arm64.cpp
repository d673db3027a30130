#include <elf.h>

#include <cstdlib>
#include <deque>
#include <map>
#include <set>
#include <utility>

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

    // The child of musl's __clone: ldp x1, x0, [sp], #16; blr x1; mov x8, #93.
    isa.idioms.push_back(
        {{{4, 0xa8c1'03e1}, {4, 0xd63f'0020}, {4, 0xd280'0ba8}}, Rule::thread_entry(UnwindMethod::stub), 2});

    // The start and the end of glibc's _dl_runtime_resolve, whose CFI forgets the 16 bytes that the PLT has pushed.
    Rule resolving = isa.leaf_rule(UnwindMethod::stub, 16);
    resolving.return_address = RegisterRule::at_cfa(-8);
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

// Following arm64 code that has no CFI.
namespace {

constexpr std::size_t most_followed_instructions = 4096;
constexpr std::uint8_t arm64_fp = 29;
constexpr std::uint8_t arm64_lr = 30;
constexpr std::uint8_t arm64_sp = 31;

// A value in terms of the registers at the start: `slot` plus `offset`, or the word in memory there.
struct SymbolicValue {
  std::uint8_t slot = 0;
  std::int32_t offset = 0;
  bool is_loaded = false;
  friend auto operator<=>(const SymbolicValue&, const SymbolicValue&) = default;
};
using MaybeValue = std::optional<SymbolicValue>;

MaybeValue shifted(MaybeValue term, std::int64_t offset) {
  if (!term || term->is_loaded || std::abs(term->offset + offset) > 1 << 30) return std::nullopt;
  return SymbolicValue{term->slot, static_cast<std::int32_t>(term->offset + offset)};
}

std::int64_t signed_field(std::uint64_t code, unsigned low, unsigned bits) {
  return static_cast<std::int64_t>(code << (64 - low - bits)) >> (64 - bits);
}

struct Path {
  std::uint64_t address = 0;
  std::array<MaybeValue, 32> registers{};
  std::map<SymbolicValue, MaybeValue> stored{};

  // Moves one register to or from memory. Only whole general registers keep their values.
  void transfer(std::uint64_t number, MaybeValue place, bool is_load, bool is_general, bool is_whole) {
    const auto slot = static_cast<std::size_t>(number & 31);
    const bool is_kept = is_general && is_whole && slot != arm64_sp;
    if (!is_load && place) stored[*place] = is_kept ? registers[slot] : std::nullopt;
    if (!is_load || !is_general || slot == arm64_sp) return;
    registers[slot].reset();
    if (!place || !is_kept) return;
    const auto earlier = stored.find(*place);
    registers[slot] = earlier != stored.end() ? earlier->second : SymbolicValue{place->slot, place->offset, true};
  }

  void access_memory(std::uint64_t code) {
    auto& base = registers[code >> 5 & 31];
    const MaybeValue old_base = base;
    const bool is_general = (code >> 26 & 1) == 0;
    const auto width = static_cast<unsigned>(code >> 30);
    if ((code & 0x3a00'0000) == 0x2800'0000) {  // A pair.
      const std::int64_t size = 4 << (is_general ? width >> 1 : width);
      const auto offset = signed_field(code, 15, 7) * size;
      const auto mode = code >> 23 & 3;
      const auto first = shifted(old_base, mode == 1 ? 0 : offset);
      const bool is_load = (code >> 22 & 1) != 0;
      if (mode % 2 == 1) base = shifted(old_base, offset);
      transfer(code, first, is_load, is_general, size == 8);
      transfer(code >> 10, shifted(first, size), is_load, is_general, size == 8);
    } else if ((code & 0x3b00'0000) == 0x3900'0000) {  // A scaled offset.
      const auto offset = static_cast<std::int64_t>((code >> 10 & 0xfff) << width);
      transfer(code, is_general ? shifted(old_base, offset) : std::nullopt, (code >> 22 & 3) != 0, is_general,
               width == 3);
    } else if ((code & 0x3b20'0000) == 0x3800'0000) {  // A small offset, which may move the base.
      const auto offset = signed_field(code, 12, 9);
      const auto mode = code >> 10 & 3;
      if (mode % 2 == 1) base = shifted(old_base, offset);
      transfer(code, shifted(old_base, mode == 1 ? 0 : offset), (code >> 22 & 3) != 0, is_general, width == 3);
    } else {
      transfer(code, std::nullopt, (code >> 22 & 3) != 0 || (code & 0x3b00'0000) == 0x1800'0000, is_general, false);
    }
  }

  void compute(std::uint64_t code) {
    const auto target = static_cast<std::size_t>(code & 31);
    if ((code & 0xbf80'0000) == 0x9100'0000) {  // ADD or SUB of a constant.
      const auto amount = static_cast<std::int64_t>((code >> 10 & 0xfff) << (code >> 22 & 1) * 12);
      registers[target] = shifted(registers[code >> 5 & 31], (code >> 30 & 1) != 0 ? -amount : amount);
    } else if ((code & 0xffe0'ffe0) == 0xaa00'03e0 && target != arm64_sp && (code >> 16 & 31) != arm64_sp) {  // MOV.
      registers[target] = registers[code >> 16 & 31];
    } else if (target != arm64_sp || (code & 0x3f20'0000) == 0x0b20'0000 || (code & 0x7f80'0000) == 0x1200'0000) {
      registers[target].reset();  // Except in ADD, SUB and AND, 31 is the zero register.
    }
  }

  std::optional<Rule> rule_at_return() const {
    const auto& sp = registers[arm64_sp];
    if (!sp || sp->is_loaded || sp->offset < 0 || (sp->slot != arm64_sp && sp->slot != arm64_fp)) return std::nullopt;
    const auto place_of = [&](const MaybeValue& term) {
      if (term && !term->is_loaded && term->offset == 0) return RegisterRule::in_register(term->slot);
      return term && term->is_loaded && term->slot == sp->slot ? RegisterRule::at_cfa(term->offset - sp->offset)
                                                               : RegisterRule{};
    };
    Rule rule;
    rule.method = UnwindMethod::code;
    rule.cfa_slot = sp->slot;
    rule.cfa_offset = sp->offset;
    rule.return_address = place_of(registers[arm64_lr]);
    for (std::uint8_t slot = 19; slot <= arm64_fp; ++slot) {
      const auto place = place_of(registers[slot]);
      if (place != RegisterRule::in_register(slot)) rule.saved.push_back({slot, place});
    }
    return rule.return_address != RegisterRule{} ? std::optional{rule} : std::nullopt;
  }
};

}  // namespace

// Paths with the fewest calls come first: what follows a call that never returns may be another function.
std::optional<Rule> follow_arm64_code(const ElfFile& program, std::uint64_t address) {
  std::deque<Path> open{{address}};
  for (std::uint8_t slot = 0; slot < 32; ++slot) open.front().registers[slot] = SymbolicValue{slot};
  std::set<std::uint64_t> seen;
  while (!open.empty()) {
    Path path = std::move(open.front());
    open.pop_front();
    while (seen.size() < most_followed_instructions && path.stored.size() < 256 && seen.insert(path.address).second) {
      const auto here = std::exchange(path.address, path.address + 4);
      const auto code = code_at(program, here, 4, std::endian::little).value_or(0);
      const auto target = [&](unsigned low, unsigned bits) {
        return here + static_cast<std::uint64_t>(signed_field(code, low, bits) * 4);
      };
      if (code == 0xd65f'03c0 || (code & ~std::uint64_t{0x400}) == 0xd65f'0bff) {  // RET, RETAA and RETAB.
        if (auto rule = path.rule_at_return()) return rule;
        break;
      }
      if (arm64_isa().call_precedes(program, path.address)) {
        for (std::size_t slot = 0; slot <= 18; ++slot) path.registers[slot].reset();
        path.registers[arm64_lr].reset();
        open.push_back(std::move(path));
        break;
      }
      if (code >> 26 == 5) {
        path.address = target(0, 26);
      } else if (code >> 24 == 0x54 || (code & 0x7c00'0000) == 0x3400'0000) {  // B.cond; CBZ, TBZ and their opposites.
        open.push_front(path);
        open.front().address = target(5, (code >> 25 & 0x3f) == 0x1b ? 14 : 19);
      } else if ((code & 0x0a00'0000) == 0x0800'0000) {
        path.access_memory(code);
      } else if ((code & 0x1c00'0000) == 0x1000'0000 || (code & 0x0e00'0000) == 0x0a00'0000 || code >> 20 == 0xd53) {
        path.compute(code);
      } else if (code >> 24 != 0xd5 && code != 0xd400'0001 && (code & 0x0e00'0000) != 0x0e00'0000) {
        break;  // Neither a system instruction nor a vector one: a jump through a register, a trap, or data.
      }
    }
  }
  return std::nullopt;
}

}  // namespace sonde::unwind
