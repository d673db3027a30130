#include "host/code/isa/x86/operands.hpp"

#include <algorithm>
#include <array>

namespace sonde::isa::x86 {
namespace {

constexpr auto general_registers = [] {
  constexpr std::array<std::array<x86_reg, 5>, 8> named{{
      {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
      {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
      {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
      {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
      {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL, X86_REG_SIL},
      {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL, X86_REG_DIL},
      {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL, X86_REG_BPL},
      {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL, X86_REG_SPL},
  }};
  constexpr std::array<unsigned, 5> numbered{X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B, X86_REG_R8B};
  constexpr std::array<unsigned, 5> widths{8, 4, 2, 1, 1};
  std::array<General, X86_REG_ENDING> table{};
  table.fill({no_register, 0});
  for (Register i = 0; i < 8; ++i) {
    for (std::size_t part = 0; part < widths.size(); ++part) {
      table[named[i][part]] = {i, widths[part]};
      table[numbered[part] + i] = {static_cast<Register>(8 + i), widths[part]};
    }
  }
  return table;
}();

// Less any prefix, such as "lock", and the "v" of AVX.
std::string_view stem_of(const cs_insn& instruction) {
  std::string_view name = instruction.mnemonic;
  name.remove_prefix(name.rfind(' ') + 1);
  return name.substr(name.starts_with('v') ? 1 : 0);
}

bool begins_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

// Capstone 4 marks many vector and x87 stores as reads and some comparisons as writes, so its flags are not used.
bool only_writes_first(std::string_view stem) {
  return begins_with_any(
      stem, {"mov",      "set",       "stos",    "ins",      "pop",   "fst",      "fist", "fbst", "fnst",    "fnsave",
             "fxsave",   "xsave",     "stmxcsr", "extract",  "pextr", "cvtps2ph", "kmov", "pmov", "maskmov", "pmaskmov",
             "compress", "pcompress", "scatter", "pscatter", "sgdt",  "sidt",     "sldt", "smsw", "str"});
}

bool changes_first(std::string_view stem) {
  return begins_with_any(stem, {"add", "adc", "sub", "sbb", "and", "or",  "xor", "inc",  "dec",  "neg",    "not",
                                "sh",  "sa",  "ro",  "rc",  "bts", "btr", "btc", "xchg", "xadd", "cmpxchg"});
}

bool is_one_float(std::string_view stem) {
  if (stem.starts_with('f')) return !begins_with_any(stem, {"fi", "fb", "fn", "fx", "fr", "fldcw", "fldenv"});
  if (stem.starts_with("cvt")) return begins_with_any(stem, {"cvtss", "cvtsd", "cvttss", "cvttsd"});
  return !stem.starts_with('p') && (stem.ends_with("ss") || stem.ends_with("sd"));
}

unsigned size_of(const cs_x86_op& memory, std::string_view stem) {
  if (begins_with_any(stem, {"prefetch", "clflush", "clwb", "invlpg", "xsave", "xrstor", "fxsave", "fxrstor", "fnsave",
                             "frstor", "fnstenv", "fldenv"})) {
    return 0;
  }
  // Capstone 4 has these wrong.
  if (stem == "comiss") return 4;
  if (stem == "comisd") return 8;
  return stem == "fnstsw" ? 2 : memory.size;
}

}  // namespace

General general_register(unsigned capstone_register) {
  return capstone_register < general_registers.size() ? general_registers[capstone_register] : General{};
}

General general_register(const cs_x86_op& operand) {
  return operand.type == X86_OP_REG ? general_register(operand.reg) : General{};
}

// GS is left out: the kernel adds it to a per-CPU variable's own address.
Sum address_of(const cs_x86_op& memory, const cs_insn& instruction) {
  const auto& parts = memory.mem;
  Sum sum{general_register(parts.base).number, general_register(parts.index).number, 1, parts.disp};
  if (sum.index != no_register) sum.scale = parts.scale;
  if (parts.base == X86_REG_RIP || parts.base == X86_REG_EIP) {
    sum.offset =
        static_cast<std::int64_t>(instruction.address + instruction.size + static_cast<std::uint64_t>(parts.disp));
  }
  // A gather has many addresses, and its base need be none of them.
  if (parts.index >= X86_REG_XMM0 && parts.index <= X86_REG_ZMM31) return {no_register, rax, 0, 0};
  if (parts.segment != X86_REG_FS || instruction.id == X86_INS_LEA) return sum;
  if (sum.base == no_register) return {thread_pointer, sum.index, sum.scale, sum.offset};
  return {thread_pointer, sum.base, sum.index == no_register ? 1 : 0, sum.offset};
}

std::vector<Effect> accesses_of(const cs_insn& instruction) {
  const auto& detail = instruction.detail->x86;
  const auto stem = stem_of(instruction);
  // The strings' "movsd" and "cmpsd" share their names with SSE's.
  const bool is_string = detail.opcode[0] >= 0xa4 && detail.opcode[0] <= 0xaf;
  const bool repeats = is_string && std::string_view{instruction.mnemonic}.starts_with("rep");
  std::vector<Effect> effects;
  // Sources first.
  for (std::size_t i = detail.op_count; i-- > 0;) {
    const auto& operand = detail.operands[i];
    if (operand.type != X86_OP_MEM) continue;
    Effect access{Effect::Kind::load, no_register, address_of(operand, instruction),
                  static_cast<std::uint16_t>(repeats ? 0 : size_of(operand, stem)), !is_string && is_one_float(stem)};
    const bool only_writes = i == 0 && only_writes_first(stem);
    if (!only_writes) effects.push_back(access);
    access.kind = Effect::Kind::store;
    if (only_writes || (i == 0 && changes_first(stem))) effects.push_back(access);
  }
  return effects;
}

}  // namespace sonde::isa::x86
