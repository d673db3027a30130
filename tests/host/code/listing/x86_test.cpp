#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "tests/host/code/listing/assembled.hpp"

namespace sonde::test {
namespace {

using isa::Effect;

void check_x86(const std::vector<Expected>& lines) {
  const Assembled code{"x86_64-linux-gnu-as", "x86_64-linux-gnu-ld", ".intel_syntax noprefix\n" + source_of(lines)};
  check_effects(code.listing, lines);
}

// DWARF numbers them: rax 0, rdx 1, rcx 2, rbx 3, rsi 4, rdi 5, rbp 6, rsp 7.
TEST_CASE("x86-64's moves and arithmetic") {
  check_x86({
      {"lea rax, [rip + 9]", "r0 = 65552"},
      {"lea r8, [rbx + r15*4 - 8]", "r8 = r3+r15*4-8"},
      {"lea eax, [rbx + 8]", "r0 = number"},
      {"mov rdi, rsi", "r5 = r4"},
      {"mov edi, esi", "r5 = number"},
      {"mov edi, 0x80001000", "r5 = 2147487744"},
      {"mov rdi, -1", "r5 = -1"},
      {"xor eax, eax", "r0 = 0"},
      {"add rbx, -128", "r3 = r3-128"},
      {"sub rsp, 0x1000", "r7 = r7-4096"},
      {"add rbx, rcx", "r3 = r3+r2"},
      {"sub rbx, rcx", "r3 = r3+r2*-1"},
      {"dec r9", "r9 = r9-1"},
      {"shl rax, 4", "r0 = r0*16"},
      {"imul rax, rdx, 24", "r0 = r1*24"},
      {"shr rax, 4", "r0 = number"},
      {"and rax, -16", "r0 = ?"},
      {"and rax, 15", "r0 = number"},
      {"cmovne rax, rdx", "r0 = r0 or r1"},
      {"xchg rbx, rcx", "r3 = r2; r2 = r3"},
      {"movq rax, xmm0", "r0 = ?"},
      {"sete al", "r0 = number"},
      {"test rax, 1", ""},
      {"div rcx", "r0 = number; r1 = number"},
      {"syscall", "r0 = ?; r2 = ?; r11 = ?"},
  });
}

TEST_CASE("x86-64's loads and stores") {
  check_x86({
      {"mov rax, [rdi + 8]", "r0 = load8 r5+8"},
      {"movzx eax, byte ptr [rdi + rsi]", "r0 = load1 r5+r4"},
      {"mov [rdi], esi", "store4 r5 = r4"},
      {"mov word ptr [rdi], 1", "store2 r5 = _"},
      {"add dword ptr [rdi + 4], 1", "_ = load4 r5+4; store4 r5+4 = _"},
      {"add rax, [rdi]", "_ = load8 r5; r0 = ?"},
      {"test byte ptr [rdi], 1", "_ = load1 r5"},
      {"cmove rax, [rdi]", "r0 = load8 r5?"},
      {"xchg [rdi], rax", "r0 = load8 r5; store8 r5 = r0"},
      {"lock cmpxchg [rdi], rsi", "_ = load8 r5; store8 r5 = _; r0 = ?"},
      {"lock xadd [rdi], esi", "_ = load4 r5; store4 r5 = _; r4 = number"},
      {"movups [rdi], xmm0", "store16 r5 = _"},
      {"vmovdqu [rdi], ymm0", "store32 r5 = _"},
      {"movsd [rdi], xmm0", "store8f r5 = _"},
      {"comisd xmm0, [rdi]", "_ = load8f r5"},
      {"fstp qword ptr [rdi]", "store8f r5 = _"},
      {"prefetcht0 [rdi]", "_ = load0 r5"},
      {"mov rax, fs:0x28", "r0 = load8 tp+40"},
      {"mov eax, fs:[rdx]", "r0 = load4 tp+r1"},
      {"mov rax, fs:0", "_ = load8 tp; r0 = tp"},
      {"movsq", "_ = load8 r4; store8 r5 = _; r5 = ?; r4 = ?"},
      {"rep stosq", "store0 r5 = _; r2 = ?; r5 = ?"},
      {"push rbp", "store8 r7-8 = r6; r7 = r7-8"},
      {"push qword ptr [rdi]", "_ = load8 r5; store8 r7-8 = _; r7 = r7-8"},
      {"pop r12", "r12 = load8 r7; r7 = r7+8"},
      {"leave", "r6 = load8 r6; r7 = r6+8"},
      {"nop dword ptr [rax + rax + 8]", "padding"},
  });
}

TEST_CASE("x86-64's flow, and its boundaries past what Capstone lacks") {
  check_x86({
      {"endbr64", ""},
      {"2: jne 2b", "jump 0x10004?"},
      {"call 2b", "call 0x10004"},
      {"call [rax + 16]", "_ = load8 r0+16; call"},
      {"notrack jmp rax", "jump"},
      {"loop 2b", "r2 = number; jump 0x10004?"},
      {"vpdpbusd zmm1, zmm2, [rax + rcx*8 + 0x1234]", "undecoded"},
      {"gf2p8affineqb xmm1, [rip + 8], 3", "undecoded"},
      {"vpxorq ymm17, ymm17, [rdi + rdx - 64]", "undecoded"},
      {"vpxorq ymm17, ymm1, [rdi + rdx - 64]", "_ = load32 r5+r1-64"},
      {"ud2", "stop"},
      {"ret", "leave"},
  });
}

isa::Register dwarf_number(const std::string& name) {
  static const auto numbers = [] {
    std::map<std::string, isa::Register> all{{"ah", 0}, {"dh", 1}, {"ch", 2}, {"bh", 3}};
    const std::array<std::string, 8> stems{"ax", "dx", "cx", "bx", "si", "di", "bp", "sp"};
    for (isa::Register i = 0; i < 8; ++i) {
      const auto& stem = stems[i];
      for (const auto& each : {"r" + stem, "e" + stem, stem, stem.substr(0, i < 4 ? 1 : 2) + "l"}) all[each] = i;
      for (const char* width : {"", "d", "w", "b"}) all[fmt::format("r{}{}", i + 8, width)] = i + 8;
    }
    return all;
  }();
  const auto found = numbers.find(name);
  return found != numbers.end() ? found->second : isa::no_register;
}

// From such as "fs:[rax+rbx*8-0x10]". After an address relative to RIP, objdump's comment has the sum.
isa::Sum parse_address(const std::string& operand, const std::string& comment) {
  isa::Sum sum;
  const auto bracket = operand.find('[');
  for (auto at = (bracket != std::string::npos ? bracket : operand.find(':')) + 1; at < operand.size();) {
    const auto end = std::min(operand.find_first_of("+-]", at), operand.size());
    const auto term = operand.substr(at, end - at);
    if (const auto star = term.find('*'); star != std::string::npos) {
      sum.index = dwarf_number(term.substr(0, star));
      sum.scale = term[star + 1] - '0';
    } else if (term.starts_with("0x")) {
      sum.offset = static_cast<std::int64_t>(std::stoull(term, nullptr, 16)) * (operand[at - 1] == '-' ? -1 : 1);
    } else {
      sum.base = dwarf_number(term);
    }
    if (term == "rip") return {.offset = std::stoll(comment, nullptr, 16)};
    at = end + 1;
  }
  if (operand.find("fs:") == std::string::npos) return sum;
  if (sum.base == isa::no_register) return {isa::thread_pointer, sum.index, sum.scale, sum.offset};
  return {isa::thread_pointer, sum.base, sum.index == isa::no_register ? 1 : 0, sum.offset};
}

std::string memory_fault(const std::string& name, const std::string& operand, bool is_first, const isa::Sum& address,
                         const std::vector<Effect>& effects) {
  static const std::map<std::string, unsigned> sizes{{"BYTE", 1},   {"WORD", 2},     {"DWORD", 4},    {"QWORD", 8},
                                                     {"TBYTE", 10}, {"XMMWORD", 16}, {"YMMWORD", 32}, {"ZMMWORD", 64}};
  const bool is_move = name.starts_with("mov") || name.starts_with("vmov");
  const auto access =
      std::ranges::find_if(effects, [&](const Effect& each) { return each.touches_memory() && each.sum == address; });
  if (access == effects.end()) return "wrong address";
  if (is_move && (access->kind == Effect::Kind::store) != is_first) return "wrong direction";
  const auto size = sizes.find(operand.substr(0, operand.find(' ')));
  const bool may_lack_size = name.starts_with("prefetch") || operand.find("s:[") != std::string::npos;
  return size == sizes.end() || access->size == size->second || (access->size == 0 && may_lack_size) ? ""
                                                                                                     : "wrong size";
}

std::string x86_fault(const isa::Item& item, const ObjdumpLine& line) {
  auto name = line.mnemonic;
  const auto hash = line.operands.find('#');
  auto text = line.operands.substr(0, hash);
  const auto comment = hash != std::string::npos ? line.operands.substr(hash + 1) : "";
  while (name == "lock" || name.starts_with("rep") || name == "notrack" || name == "data16" || name == "cs" ||
         name == "addr32" || name.starts_with("rex")) {
    name = text.substr(0, text.find(' '));
    text.erase(0, text.find_first_not_of(' ', name.size()));
  }
  text.erase(text.find_last_not_of(' ') + 1);
  const auto& instruction = item.instruction;
  const auto& effects = instruction.effects;
  if (name == "nop" || (name == "xchg" && text == "ax,ax"))
    return instruction.is_padding && effects.empty() ? "" : "no padding";
  if (text.ends_with('>')) {
    return instruction.targets == std::vector<std::uint64_t>{std::stoull(text, nullptr, 16)} ? "" : "wrong target";
  }

  bool names_memory = name == "push" || name == "pop" || name == "leave";
  for (std::size_t at = 0; at < text.size();) {
    const auto end = std::min(text.find(',', at), text.size());
    const auto operand = text.substr(at, end - at);
    const bool is_first = std::exchange(at, end + 1) == 0;
    if (operand.find_first_of("[:") == std::string::npos) continue;
    const auto address = parse_address(operand.substr(0, operand.find('{')), comment);
    if (name == "lea") {
      if (effects.size() != 1 ||
          (text.starts_with('r') && effects[0].kind == Effect::Kind::set && effects[0].sum != address))
        return "wrong sum";
    } else if (auto fault = memory_fault(name, operand, is_first, address, effects); !fault.empty()) {
      return fault;
    }
    names_memory = name != "lea";
  }
  if (!names_memory && std::ranges::any_of(effects, &Effect::touches_memory)) return "it touches no memory";

  const auto first = dwarf_number(text.substr(0, text.find(',')));
  const bool is_alone = text.find(',') == std::string::npos;
  const bool only_reads = name == "cmp" || name == "test" || name == "bt" || name == "push" || name == "call" ||
                          name == "jmp" || (is_alone && (name.ends_with("mul") || name.ends_with("div")));
  if (first == isa::no_register || only_reads) return "";
  const auto writes_it = [&](const Effect& each) { return each.kind != Effect::Kind::store && each.target == first; };
  return std::ranges::any_of(effects, writes_it) ? "" : "a register that is written keeps its value";
}

TEST_CASE("x86-64's libc and libm read as objdump reads them") {
  const std::string objdump = "x86_64-linux-gnu-objdump -M intel";
  const auto path = std::string{"/lib/x86_64-linux-gnu/"} + GENERATE("libc.so.6", "libm.so.6");
  const auto counts = compare_with_objdump(objdump, path, functions_with_frames(objdump, path), x86_fault);
  CHECK(counts.wrong == 0);
  CHECK(counts.instructions > 90'000);
  CHECK(counts.undecoded < counts.instructions / 30);
}

}  // namespace
}  // namespace sonde::test
