#include <elf.h>

#include <cstdlib>
#include <deque>
#include <map>
#include <set>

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
    in_clone.saved = {{3, RegisterRule::at_cfa(-8)}, {6, RegisterRule::at_cfa(-12)}};
    isa.idioms.push_back({{system_call, {2, 0x85c0}, {2, 0x7400, 0xff}, {1, 0x5e, 0, -4}, {1, 0x5b, 0, -4}}, in_clone});
    add_plt_idioms(isa);
    return isa;
  }();
  return table;
}

// Following i386 code that has no CFI.
namespace {

constexpr std::size_t most_i386_instructions = 4096;
constexpr std::uint8_t esp = 4;
constexpr std::uint8_t ebp = 5;

// What follows each opcode, sixteen to a row. m: a ModRM operand; b and z: a constant of 1 or 4 bytes; B and Z: both;
// t: a ModRM operand, with a constant if it is TEST; a dot: nothing; a space: not known here.
constexpr std::string_view one_byte_forms =
    "mmmmbz  mmmmbz  mmmmbz  mmmmbz  mmmmbz  mmmmbz  mmmmbz  mmmmbz  "
    "................................        zZbB    bbbbbbbbbbbbbbbb"
    "BZ Bmmmmmmmm m  ..........    ..zzzz....bz......bbbbbbbbzzzzzzzz"
    "BB .  BZ .   b  mmmm                    zz b         .tt      mm";
constexpr std::string_view two_byte_forms =
    " m                            mm                 .              "
    "mmmmmmmmmmmmmmmm                                                "
    "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm   mBm     mBmmm      mm  Bmmmmm"
    "        ........                                                ";
static_assert(one_byte_forms.size() == 256 && two_byte_forms.size() == 256);

struct I386Instruction {
  unsigned opcode = 0;  // 0x100 is added after the escape byte.
  unsigned mod_rm = 0;
  std::int64_t displacement = 0;
  std::int64_t constant = 0;
  std::size_t size = 0;
};

std::optional<I386Instruction> decode_i386(ByteView code) {
  const TargetReader reader{code, {WordSize::bits32, std::endian::little}};
  I386Instruction made;
  const auto take = [&](std::size_t width) {
    made.size += width;
    return width == 0 ? 0 : sign_extend(reader.unsigned_at(made.size - width, width).value_or(0), width);
  };
  const auto byte = [&] { return static_cast<unsigned>(take(1) & 0xff); };
  std::size_t wide = 4;
  for (made.opcode = byte(); made.size < 4 && (made.opcode == 0x66 || made.opcode == 0xf3 || made.opcode == 0x2e);) {
    if (made.opcode == 0x66) wide = 2;
    made.opcode = byte();
  }
  if (made.opcode == 0x0f) made.opcode = 0x100 | byte();
  char form = made.opcode < 0x100 ? one_byte_forms[made.opcode] : two_byte_forms[made.opcode & 0xff];
  if (form == 'm' || form == 'B' || form == 'Z' || form == 't') {
    made.mod_rm = byte();
    const auto mod = made.mod_rm >> 6;
    const auto base = (mod != 3 && (made.mod_rm & 7) == esp ? byte() : made.mod_rm) & 7;
    made.displacement = take(mod == 1 ? 1 : mod == 2 || (mod == 0 && base == ebp) ? 4 : 0);
    if (form == 't' && (made.mod_rm & 0x38) == 0) form = made.opcode == 0xf6 ? 'B' : 'Z';
  }
  if (made.opcode >> 2 == 0xa0 >> 2) wide = 4;  // An address.
  made.constant = take(form == 'b' || form == 'B' ? 1 : form == 'z' || form == 'Z' ? wide : 0);
  return form != ' ' && made.size <= code.size() ? std::optional{made} : std::nullopt;
}

// Offsets count from the starting value of `base`.
struct I386Path {
  std::uint64_t address = 0;
  std::uint8_t base = esp;
  std::int64_t sp = 0;
  std::optional<std::int64_t> frame{};  // The frame pointer, if the path has set it.
  std::set<std::int64_t> pushed{};      // Where it has pushed registers, which a prologue does before it changes them.
  std::map<std::uint8_t, std::int64_t> popped{};  // From what was on the stack at the start.

  void pop(std::uint8_t slot) {
    popped.erase(slot);
    if (!pushed.contains(sp)) popped[slot] = sp;
    sp += 4;
  }

  void return_to_frame(std::int64_t offset) {
    if (!frame) {
      base = ebp;
      pushed.clear();
      popped.clear();
    }
    sp = frame.value_or(0) + offset;
  }

  // False if it leaves the stack pointer unknown.
  bool perform(const I386Instruction& instruction) {
    const auto [opcode, mod_rm, displacement, constant, size] = instruction;
    const auto named = static_cast<std::uint8_t>(opcode & 7);
    const bool is_immediate_group = opcode == 0x81 || opcode == 0x83;
    if (opcode >> 3 == 0x50 >> 3) {
      pushed.insert(sp -= 4);
    } else if (opcode == 0x68 || opcode == 0x6a || (opcode == 0xff && (mod_rm & 0x38) == 0x30)) {
      sp -= 4;
    } else if (opcode >> 3 == 0x58 >> 3) {
      pop(named);
    } else if (is_immediate_group && (mod_rm == 0xc4 || mod_rm == 0xec)) {  // ADD and SUB.
      sp += mod_rm == 0xc4 ? constant : -constant;
    } else if (opcode == 0x89 && mod_rm == 0xe5) {  // mov %esp, %ebp
      frame = sp;
    } else if (opcode == 0xc9 || (opcode == 0x89 && mod_rm == 0xec) || (opcode == 0x8d && mod_rm == 0x65)) {
      return_to_frame(displacement);  // leave; mov %ebp, %esp; lea N(%ebp), %esp
      if (opcode == 0xc9) pop(ebp);
    } else {
      const bool loads_sp = (opcode == 0x8b || opcode == 0x8d) && (mod_rm >> 3 & 7) == esp;
      return !loads_sp && !((mod_rm & 0xc7) == 0xc4 && opcode % 2 == 1 && (opcode < 0x40 || opcode >> 4 == 8));
    }
    return std::abs(sp) < 1 << 30 && pushed.size() < 64;
  }

  Rule rule_at_return() const {
    Rule rule = i386_isa().leaf_rule(UnwindMethod::code, static_cast<std::int32_t>(sp));
    rule.cfa_slot = base;
    for (const std::uint8_t slot : std::array<std::uint8_t, 4>{3, ebp, 6, 7}) {
      if (const auto found = popped.find(slot); found != popped.end()) {
        rule.saved.push_back({slot, RegisterRule::at_cfa(static_cast<std::int32_t>(found->second - sp - 4))});
      } else if (base == ebp) {
        rule.saved.push_back({slot, {}});  // It may have been restored by a move.
      }
    }
    return rule;
  }
};

}  // namespace

std::optional<Rule> follow_i386_code(const ElfFile& program, std::uint64_t address) {
  std::set<std::uint64_t> seen;
  for (std::deque<I386Path> open{{address}}; !open.empty();) {
    I386Path path = std::move(open.front());
    open.pop_front();
    while (seen.size() < most_i386_instructions && seen.insert(path.address).second) {
      const auto instruction = decode_i386(program.bytes_from(path.address));
      if (!instruction) break;
      path.address += instruction->size;
      const auto opcode = instruction->opcode;
      const auto target = path.address + static_cast<std::uint64_t>(instruction->constant);
      const auto extension = opcode == 0xff ? instruction->mod_rm >> 3 & 7 : 0;
      if (opcode == 0xc3 && path.sp >= 0) return path.rule_at_return();
      if (opcode == 0xc3 || extension == 4 || !path.perform(*instruction)) break;  // 4 jumps through an operand.
      if (opcode == 0xe9 || opcode == 0xeb) path.address = target;
      if (opcode >> 4 == 0x7 || opcode >> 4 == 0x18) {
        open.push_front(path);
        open.front().address = target;
      }
      if (opcode == 0xe8 || extension == 2) {  // Paths with the fewest calls come first.
        open.push_back(std::move(path));
        break;
      }
    }
  }
  return std::nullopt;
}

}  // namespace sonde::unwind
