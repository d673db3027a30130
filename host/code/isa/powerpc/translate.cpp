#include "host/code/isa/powerpc/translate.hpp"

#include <algorithm>

#include "host/code/isa/powerpc/add_family.hpp"
#include "host/code/isa/powerpc/memory.hpp"

namespace sonde::isa::powerpc {
namespace {

using Effects = std::vector<Effect>;

Effect forgets(Register target) { return {Effect::Kind::forget, target}; }
Effect computes(Register target) { return {Effect::Kind::number, target}; }
Effect copies(Register target, Register source) { return {Effect::Kind::set, target, {source}}; }

Effect scales(Register target, Register source, std::int64_t scale) {
  return {Effect::Kind::set, target, {.index = source, .scale = scale}};
}

bool is_among(unsigned value, std::initializer_list<unsigned> set) {
  return std::ranges::find(set, value) != set.end();
}

// rlwinm
Effect rotate_word(Word word, WordSize size) {
  const auto shift = word.field(16, 20);
  const auto first = word.field(21, 25);
  const auto last = word.field(26, 30);
  if (shift != 0 && first == 0 && last == 31 - shift) return scales(word.ra(), word.rs(), std::int64_t{1} << shift);
  if (size == WordSize::bits64) return computes(word.ra());
  if (shift == 0 && first == 0 && last == 31) return copies(word.ra(), word.rs());
  // Aligning an address, or clearing a tag in it, leaves most of its bits.
  const bool keeps_most = (last - first) % 32 >= 16;
  if (keeps_most && (shift == 0 || (first == 0 && last == 31))) return forgets(word.ra());
  return {.kind = Effect::Kind::number,
          .target = word.ra(),
          .zero_bits = static_cast<std::uint8_t>(first <= last ? 31 - last : 0)};
}

Effect rotate_doubleword(Word word) {
  const auto shift = word.field(16, 20) | word.field(30, 30) << 5;
  const auto bound = word.field(21, 25) | word.field(26, 26) << 5;
  switch (word.field(27, 29)) {
    case 0:  // rldicl. Two rotations clear a bit in the middle of an address.
      return bound >= 32 || shift + bound == 64 ? computes(word.ra()) : forgets(word.ra());
    case 1:  // rldicr
      if (shift == 0) return forgets(word.ra());
      if (shift + bound == 63 && shift < 63) return scales(word.ra(), word.rs(), std::int64_t{1} << shift);
      return computes(word.ra());
    case 2:  // rldic
      return shift == 0 ? forgets(word.ra()) : computes(word.ra());
    default:
      return forgets(word.ra());
  }
}

Register special_register(Word word) {
  const auto number = word.field(16, 20) << 5 | word.field(11, 15);
  if (number == 8) return link_register;
  return number == 9 ? count_register : no_register;
}

// Opcode 31, less additions and memory.
Effects extended_effects(Word word) {
  const auto x = word.x_opcode();
  if (word.field(26, 30) == 15) return {{Effect::Kind::choose, word.rt(), {word.ra_or_zero(), word.rb()}}};  // isel
  if (x == 444 && word.rs() == word.rb()) return {copies(word.ra(), word.rs())};                             // mr
  if (x == 339 || x == 467) {  // mfspr, mtspr
    const auto special = special_register(word);
    if (x == 339) return {special != no_register ? copies(word.rt(), special) : forgets(word.rt())};
    return special != no_register ? Effects{copies(special, word.rs())} : Effects{};
  }
  // Comparisons, traps, barriers, streams, and moves to other kinds of register.
  if (is_among(x, {0,   32,  192, 224, 4,   68,  598, 854, 30,  62, 566, 274, 306, 342, 374, 822,
                   144, 512, 146, 178, 131, 163, 210, 242, 451, 6,  38,  179, 211, 243, 403, 435})) {
    return {};
  }
  // Shifts, extensions and counts of bits.
  if (is_among(x, {24,  536, 792, 824, 27,  539, 794, 826, 827, 954, 922, 986, 890,
                   891, 26,  58,  538, 570, 122, 378, 506, 154, 186, 508, 252})) {
    return {computes(word.ra())};
  }
  // Logic, and moves from vector registers.
  if (is_among(x, {28, 60, 124, 284, 316, 412, 444, 476, 51, 115, 307})) return {forgets(word.ra())};
  // mfcr, mfmsr, mftb, setb, darn and remainders.
  if (is_among(x, {19, 83, 371, 128, 755, 265, 267, 777, 779})) return {computes(word.rt())};

  const auto xo = word.xo_opcode();
  if (xo == 40 || xo == 8) return {{Effect::Kind::set, word.rt(), {word.rb(), word.ra(), -1}}};  // subf, subfc
  if (is_among(xo, {136, 200, 232})) return {forgets(word.rt())};  // subfe, subfze, subfme
  if (xo == 235 || xo == 233) {                                    // mullw, mulld
    return {{.kind = Effect::Kind::number, .target = word.rt(), .factors = {word.ra(), word.rb()}}};
  }
  // neg, the high halves of products, and quotients.
  if (is_among(xo, {104, 75, 11, 73, 9, 491, 459, 489, 457, 427, 395, 425, 393})) return {computes(word.rt())};
  // Whatever else there is writes one of these, if any.
  return {forgets(word.rt()), forgets(word.ra())};
}

Effects system_call_effects() {
  Effects effects{forgets(0), forgets(count_register), forgets(link_register)};
  for (Register each = 3; each <= 12; ++each) effects.push_back(forgets(each));
  return effects;
}

// Opcode 4. Of AltiVec only POWER9's multiply-adds, extractions and counts write a general register.
Effects vector_effects(Word word) {
  const bool writes = is_among(word.field(26, 31), {48, 49, 51, 13}) || word.field(21, 31) == 1538;
  return writes ? Effects{forgets(word.rt())} : Effects{};
}

Effects register_effects(Word word, WordSize size) {
  switch (word.opcode()) {
    case 4:
      return vector_effects(word);
    case 7:  // mulli
      return {scales(word.rt(), word.ra(), word.si())};
    case 8:  // subfic
      return {computes(word.rt())};
    case 17:
      return system_call_effects();
    case 20:  // rlwimi, rlwnm
    case 23:
      return {forgets(word.ra())};
    case 21:
      return {rotate_word(word, size)};
    case 24:  // ori, oris, xori, xoris
    case 25:
    case 26:
    case 27:
      if (word.ui() != 0) return {forgets(word.ra())};
      return word.ra() == word.rs() ? Effects{} : Effects{copies(word.ra(), word.rs())};
    case 28:  // andi.
      return {computes(word.ra())};
    case 29:  // andis.
      return {size == WordSize::bits64 ? computes(word.ra()) : forgets(word.ra())};
    case 30:
      return {rotate_doubleword(word)};
    case 31:
      return extended_effects(word);
    default:
      return {};
  }
}

// The BO field says whether a branch tests a condition, and whether it counts CTR down.
Instruction conditional_branch(Word word, Flow flow) {
  Instruction branch;
  branch.flow = word.lk() ? Flow::call : flow;
  branch.may_skip = (word.field(6, 10) & 0x14) != 0x14;
  if (word.field(8, 8) == 0) branch.effects.push_back(computes(count_register));
  return branch;
}

Instruction direct_branch(Word word, std::uint64_t address, WordSize size) {
  const bool is_long = word.opcode() == 18;
  const std::int64_t distance = (is_long ? sign_extend(word.bits << 6, 4) >> 6 : word.si()) & ~3;
  const std::uint64_t mask = size == WordSize::bits64 ? UINT64_MAX : UINT32_MAX;
  const auto target = ((word.field(30, 30) != 0 ? 0 : address) + static_cast<std::uint64_t>(distance)) & mask;

  Instruction branch = is_long ? Instruction{} : conditional_branch(word, Flow::jump);
  branch.flow = word.lk() ? Flow::call : Flow::jump;
  // Position-independent code learns its own address with "bcl 20,31", at times over a literal.
  if (word.lk() && !branch.may_skip && (target == address + 4 || (!is_long && word.ra() == 31 && distance == 8))) {
    branch.effects.push_back({Effect::Kind::set, link_register, {.offset = static_cast<std::int64_t>(address + 4)}});
    branch.flow = target == address + 4 ? Flow::next : Flow::jump;
  }
  if (branch.flow != Flow::next) branch.targets.push_back(target);
  return branch;
}

}  // namespace

Instruction translate(Word word, std::uint64_t address, WordSize size) {
  const auto opcode = word.opcode();
  const auto x = word.x_opcode();
  if (opcode == 16 || opcode == 18) return direct_branch(word, address, size);
  if (opcode == 19 && x == 16) return conditional_branch(word, Flow::leave);
  if (opcode == 19 && (x == 528 || x == 560)) return conditional_branch(word, Flow::jump);

  Instruction result;
  if (const auto addition = as_addition(word, address)) {
    result.effects = {addition->effect};
    return result;
  }
  result.effects = memory_effects(word);
  if (result.effects.empty()) result.effects = register_effects(word, size);
  // Returns from interrupts.
  if (opcode == 19 && is_among(x, {18, 38, 39, 50, 51, 146, 274})) result.flow = Flow::leave;
  const bool is_trap = opcode == 2 || opcode == 3 || (opcode == 31 && (x == 4 || x == 68));
  if (is_trap && word.field(6, 10) == 31) result.flow = Flow::stop;
  // "ori 1,1,0" and "ori 2,2,0" also end a dispatch group.
  result.is_padding = opcode == 24 && result.effects.empty() && word.ra() <= 2;
  return result;
}

}  // namespace sonde::isa::powerpc
