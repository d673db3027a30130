#include "host/code/isa/x86/translate.hpp"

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

using Kind = Effect::Kind;

class X86Translation {
 public:
  X86Translation(const cs_insn& instruction, csh capstone)
      : source_{instruction},
        capstone_{capstone},
        operands_{instruction.detail->x86.operands, instruction.detail->x86.op_count},
        first_{register_at(0)},
        second_{register_at(1)} {}

  Instruction run() && {
    if (is({X86_INS_NOP})) {
      result_.is_padding = true;
      return std::move(result_);
    }
    if (!is({X86_INS_LEA})) result_.effects = accesses_of(source_);
    if (!branch() && !stack() && !move() && !arithmetic()) forget_written();
    return std::move(result_);
  }

 private:
  bool is(std::initializer_list<unsigned> ids) const { return std::ranges::find(ids, source_.id) != ids.end(); }
  bool in_group(unsigned group) const { return cs_insn_group(capstone_, &source_, group); }
  General register_at(std::size_t i) const { return i < operands_.size() ? general_register(operands_[i]) : General{}; }
  bool is_memory(std::size_t i) const { return i < operands_.size() && operands_[i].type == X86_OP_MEM; }

  std::optional<std::int64_t> immediate_at(std::size_t i) const {
    return i < operands_.size() && operands_[i].type == X86_OP_IMM ? std::optional{operands_[i].imm} : std::nullopt;
  }

  bool set(Register target, const Sum& sum) {
    result_.effects.push_back({Kind::set, target, sum});
    return true;
  }

  bool branch() {
    const bool loops = is({X86_INS_LOOP, X86_INS_LOOPE, X86_INS_LOOPNE});
    if (in_group(CS_GRP_RET) || in_group(CS_GRP_IRET)) {
      result_.flow = Flow::leave;
    } else if (is({X86_INS_UD0, X86_INS_UD2, X86_INS_UD2B, X86_INS_INT3})) {
      result_.flow = Flow::stop;
    } else if (in_group(CS_GRP_CALL) || in_group(CS_GRP_JUMP) || loops || is({X86_INS_XBEGIN})) {
      result_.flow = in_group(CS_GRP_CALL) ? Flow::call : Flow::jump;
      result_.may_skip = result_.flow == Flow::jump && !is({X86_INS_JMP, X86_INS_LJMP});
      if (const auto target = immediate_at(0)) result_.targets.push_back(static_cast<std::uint64_t>(*target));
      if (loops || is({X86_INS_XBEGIN})) result_.effects.push_back({Kind::number, loops ? rcx : rax});
    }
    return result_.flow != Flow::next;
  }

  bool stack() {
    const auto& detail = source_.detail->x86;
    const std::uint16_t size = detail.prefix[2] == X86_PREFIX_OPSIZE && (detail.rex & 8) == 0 ? 2 : 8;
    if (is({X86_INS_PUSH, X86_INS_PUSHF, X86_INS_PUSHFQ})) {
      const Sum top{.base = rsp, .offset = -size};
      result_.effects.push_back({Kind::store, first_.number, top, size});
      return set(rsp, top);
    }
    if (is({X86_INS_POP, X86_INS_POPF, X86_INS_POPFQ})) {
      // A destination in memory is addressed after the pop.
      if (is_memory(0) && result_.effects.front().sum.base == rsp) result_.effects.front().sum.offset += size;
      result_.effects.insert(result_.effects.begin(), {Kind::load, first_.number, {rsp}, size});
      return first_.number == rsp || set(rsp, {.base = rsp, .offset = size});
    }
    if (!is({X86_INS_LEAVE})) return false;
    result_.effects.push_back({Kind::load, rbp, {rbp}, size});
    return set(rsp, {.base = rbp, .offset = size});
  }

  bool move() {
    const bool is_conditional = in_group(X86_GRP_CMOV) && first_.width != 0;
    const bool is_plain = is({X86_INS_MOV, X86_INS_MOVABS, X86_INS_MOVNTI});
    if ((is_plain || is({X86_INS_XCHG})) && is_memory(0)) {
      for (auto& access : result_.effects) access.target = second_.number;
      return true;
    }
    if (is_memory(1) && (is_plain || is_conditional || is({X86_INS_MOVZX, X86_INS_MOVSX, X86_INS_MOVSXD}))) {
      auto& access = result_.effects.front();
      // The thread's control block begins with its own address.
      if (is_plain && first_.width == 8 && access.sum == Sum{thread_pointer})
        return set(first_.number, {thread_pointer});
      access.target = first_.number;
      result_.may_skip = is_conditional;
      return true;
    }
    if (const auto value = immediate_at(1); value && is_plain && first_.width >= 4) {
      return set(first_.number, {.offset = first_.width == 4 ? *value & UINT32_MAX : *value});
    }
    if (first_.width != 8 || second_.width != 8) return false;
    if (is_conditional) {
      result_.effects.push_back({Kind::choose, first_.number, {first_.number, second_.number}});
      return true;
    }
    if (is({X86_INS_XCHG})) return set(first_.number, {second_.number}) && set(second_.number, {first_.number});
    return is_plain && set(first_.number, {second_.number});
  }

  bool arithmetic() {
    const auto target = first_.number;
    if (is({X86_INS_XOR, X86_INS_SUB}) && first_.width >= 4 && target == second_.number) return set(target, {});
    if (first_.width != 8) return false;
    if (is({X86_INS_LEA})) return is_memory(1) && set(target, address_of(operands_[1], source_));
    if (is({X86_INS_INC, X86_INS_DEC})) return set(target, {.base = target, .offset = is({X86_INS_INC}) ? 1 : -1});
    const auto value = immediate_at(1);
    if (is({X86_INS_ADD, X86_INS_SUB})) {
      const std::int64_t sign = is({X86_INS_ADD}) ? 1 : -1;
      if (value) return set(target, {.base = target, .offset = sign * static_cast<std::int32_t>(*value)});
      return second_.width == 8 && set(target, {target, second_.number, sign});
    }
    if (is({X86_INS_SHL, X86_INS_SAL}) && value && *value > 0 && *value < 63) {
      return set(target, {.index = target, .scale = std::int64_t{1} << *value});
    }
    const auto factor = immediate_at(2);
    return is({X86_INS_IMUL}) && factor && second_.width == 8 &&
           set(target, {.index = second_.number, .scale = *factor});
  }

  bool gives_number(General written) const {
    if (written.width == 4 || std::string_view{source_.mnemonic}.starts_with("set")) return true;
    if (const auto mask = immediate_at(1); mask && is({X86_INS_AND})) {
      return written.width == 8 && *mask >= 0 && *mask <= INT32_MAX;
    }
    return is({X86_INS_MOVZX, X86_INS_MOVSX, X86_INS_MOVSXD, X86_INS_CDQE,   X86_INS_CQO,       X86_INS_MUL,
               X86_INS_IMUL,  X86_INS_MULX,  X86_INS_DIV,    X86_INS_IDIV,   X86_INS_NEG,       X86_INS_SHL,
               X86_INS_SHR,   X86_INS_SAR,   X86_INS_SHLX,   X86_INS_SHRX,   X86_INS_SARX,      X86_INS_BSF,
               X86_INS_BSR,   X86_INS_LZCNT, X86_INS_TZCNT,  X86_INS_POPCNT, X86_INS_CVTTSD2SI, X86_INS_CVTTSS2SI});
  }

  // Capstone's list of the registers that it writes, with what version 4 leaves out of it.
  std::vector<General> written_registers() const {
    if (is({X86_INS_CMP, X86_INS_TEST, X86_INS_BT})) return {};
    if (is({X86_INS_CDQ, X86_INS_CQO})) return {{rdx, 4}};
    cs_regs read{};
    cs_regs write{};
    std::uint8_t read_count = 0;
    std::uint8_t write_count = 0;
    cs_regs_access(capstone_, &source_, read, &read_count, write, &write_count);
    std::vector<General> written;
    for (const auto each : std::span{write, write_count}) written.push_back(general_register(each));

    const bool only_reads_first = is({X86_INS_MUL, X86_INS_IMUL, X86_INS_DIV, X86_INS_IDIV}) && operands_.size() == 1;
    if (!only_reads_first) written.push_back(first_);
    if (is({X86_INS_XCHG, X86_INS_XADD, X86_INS_MULX})) written.push_back(second_);
    if (is({X86_INS_CMPXCHG, X86_INS_XLATB, X86_INS_INT})) written.push_back({rax, 8});
    if (is({X86_INS_SYSCALL})) written.insert(written.end(), {{rax, 8}, {rcx, 8}, {11, 8}});
    if (is({X86_INS_ENTER})) written.insert(written.end(), {{rsp, 8}, {rbp, 8}});
    // It lists the strings' pointers by their lower halves.
    for (const auto& operand : operands_) {
      const auto base = operand.type == X86_OP_MEM ? general_register(operand.mem.base).number : no_register;
      for (auto& each : written) {
        if (each.number == base && base != first_.number && (base == rsi || base == rdi)) each.width = 8;
      }
    }
    return written;
  }

  void forget_written() {
    std::uint32_t done = 0;
    for (const auto each : written_registers()) {
      if (each.number == no_register || (done >> each.number & 1) != 0) continue;
      done |= 1U << each.number;
      result_.effects.push_back({gives_number(each) ? Kind::number : Kind::forget, each.number});
    }
  }

  const cs_insn& source_;
  csh capstone_;
  std::span<const cs_x86_op> operands_;
  General first_;
  General second_;
  Instruction result_;
};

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

Instruction translate(const cs_insn& instruction, csh capstone) { return X86Translation{instruction, capstone}.run(); }

}  // namespace sonde::isa::x86
