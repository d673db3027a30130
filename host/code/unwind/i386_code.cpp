#include "host/code/unwind/i386_code.hpp"

#include <cstdlib>
#include <deque>
#include <map>
#include <set>

namespace sonde::unwind {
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
        rule.saved.push_back({slot, Place::at_cfa(static_cast<std::int32_t>(found->second - sp - 4))});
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
