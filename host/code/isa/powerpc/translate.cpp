#include "host/code/isa/powerpc/translate.hpp"

#include <algorithm>
#include <array>

#include "host/code/isa/powerpc/text.hpp"

namespace sonde::isa::powerpc {
namespace {

// What the RT field names.
enum class Operand : std::uint8_t {
  general,
  reversed,  // A general register, with its bytes swapped.
  pair,      // Two general registers.
  floating,
  other,  // A vector, an integer in a floating-point register, or nothing.
};

struct Transfer {
  Effect::Kind kind;
  std::uint16_t size;
  Operand operand = Operand::general;
  bool updates = false;
};

constexpr Transfer loads(std::uint16_t size, Operand operand = Operand::general) {
  return {Effect::Kind::load, size, operand};
}

constexpr Transfer stores(std::uint16_t size, Operand operand = Operand::general) {
  return {Effect::Kind::store, size, operand};
}

constexpr Transfer updating(Transfer transfer, bool updates = true) {
  transfer.updates = updates;
  return transfer;
}

// Opcodes 32 to 55 come in pairs, plain and with update, and their X forms follow the same order.
std::optional<Transfer> classic_transfer(unsigned row) {
  using enum Operand;
  static constexpr std::array<std::optional<Transfer>, 12> pairs{
      loads(4),           loads(1),           stores(4),           stores(1),
      loads(2),           loads(2),           stores(2),           std::nullopt,
      loads(4, floating), loads(8, floating), stores(4, floating), stores(8, floating)};
  if (row / 2 >= pairs.size()) return std::nullopt;
  const auto& plain = pairs[row / 2];
  return plain ? std::optional{updating(*plain, row % 2 != 0)} : std::nullopt;
}

std::optional<Transfer> indexed_transfer(unsigned x_opcode) {
  using enum Operand;
  static constexpr auto forms = std::to_array<std::pair<unsigned, Transfer>>({
      {21, loads(8)},              // ldx
      {53, updating(loads(8))},    // ldux
      {149, stores(8)},            // stdx
      {181, updating(stores(8))},  // stdux
      {341, loads(4)},             // lwax
      {373, updating(loads(4))},   // lwaux
      {52, loads(1)},              // lbarx
      {116, loads(2)},             // lharx
      {20, loads(4)},              // lwarx
      {84, loads(8)},              // ldarx
      {276, loads(16, pair)},      // lqarx
      {694, stores(1)},            // stbcx.
      {726, stores(2)},            // sthcx.
      {150, stores(4)},            // stwcx.
      {214, stores(8)},            // stdcx.
      {182, stores(16, pair)},     // stqcx.
      {853, loads(1)},             // lbzcix
      {821, loads(2)},             // lhzcix
      {789, loads(4)},             // lwzcix
      {885, loads(8)},             // ldcix
      {981, stores(1)},            // stbcix
      {949, stores(2)},            // sthcix
      {917, stores(4)},            // stwcix
      {1013, stores(8)},           // stdcix
      {790, loads(2, reversed)},   // lhbrx
      {534, loads(4, reversed)},   // lwbrx
      {532, loads(8, reversed)},   // ldbrx
      {918, stores(2, reversed)},  // sthbrx
      {662, stores(4, reversed)},  // stwbrx
      {660, stores(8, reversed)},  // stdbrx
      {855, loads(4, other)},      // lfiwax
      {887, loads(4, other)},      // lfiwzx
      {983, stores(4, other)},     // stfiwx
      {7, loads(1, other)},        // lvebx
      {39, loads(2, other)},       // lvehx
      {71, loads(4, other)},       // lvewx
      {103, loads(16, other)},     // lvx
      {359, loads(16, other)},     // lvxl
      {135, stores(1, other)},     // stvebx
      {167, stores(2, other)},     // stvehx
      {199, stores(4, other)},     // stvewx
      {231, stores(16, other)},    // stvx
      {487, stores(16, other)},    // stvxl
      {524, loads(4, floating)},   // lxsspx
      {588, loads(8, floating)},   // lxsdx
      {652, stores(4, floating)},  // stxsspx
      {716, stores(8, floating)},  // stxsdx
      {781, loads(1, other)},      // lxsibzx
      {813, loads(2, other)},      // lxsihzx
      {12, loads(4, other)},       // lxsiwzx
      {76, loads(4, other)},       // lxsiwax
      {364, loads(4, other)},      // lxvwsx
      {332, loads(8, other)},      // lxvdsx
      {909, stores(1, other)},     // stxsibx
      {941, stores(2, other)},     // stxsihx
      {140, stores(4, other)},     // stxsiwx
      {268, loads(16, other)},     // lxvx
      {876, loads(16, other)},     // lxvb16x
      {812, loads(16, other)},     // lxvh8x
      {780, loads(16, other)},     // lxvw4x
      {844, loads(16, other)},     // lxvd2x
      {396, stores(16, other)},    // stxvx
      {1004, stores(16, other)},   // stxvb16x
      {940, stores(16, other)},    // stxvh8x
      {908, stores(16, other)},    // stxvw4x
      {972, stores(16, other)},    // stxvd2x
      {278, loads(0, other)},      // dcbt
      {246, loads(0, other)},      // dcbtst
      {54, loads(0, other)},       // dcbst
      {86, loads(0, other)},       // dcbf
      {470, loads(0, other)},      // dcbi
      {22, loads(0, other)},       // icbt
      {982, loads(0, other)},      // icbi
      {758, stores(0, other)},     // dcba
      {1014, stores(0, other)},    // dcbz: the block's size is the CPU's.
      {661, stores(0, other)},     // stswx
  });
  if (x_opcode % 32 == 23 && x_opcode < 768) return classic_transfer(x_opcode / 32);
  const auto* found = std::ranges::find(forms, x_opcode, &std::pair<unsigned, Transfer>::first);
  return found != forms.end() ? std::optional{found->second} : std::nullopt;
}

// DS and DQ forms, whose lowest bits extend the opcode.
std::optional<Transfer> aligned_transfer(Word word) {
  using enum Operand;
  const auto form = word.field(30, 31);
  switch (word.opcode()) {
    case 56:
      return loads(16, pair);  // lq
    case 57:
      return std::array{loads(16, other), loads(0, other), loads(8, floating), loads(4, floating)}[form];
    case 58:
      return std::array{loads(8), updating(loads(8)), loads(4), loads(0)}[form];
    case 61:
      if (word.field(29, 31) == 1) return loads(16, other);  // lxv
      return std::array{stores(16, other), stores(16, other), stores(8, floating), stores(4, floating)}[form];
    case 62:
      return std::array{stores(8), updating(stores(8)), stores(16, pair), stores(0)}[form];
    default:
      return std::nullopt;
  }
}

std::vector<Effect> transfer_effects(const std::optional<Transfer>& transfer, Word word, const Sum& address) {
  if (!transfer) return {};
  const auto operand = transfer->operand;
  std::vector<Effect> effects{{transfer->kind, operand == Operand::general ? word.rt() : no_register, address,
                               transfer->size, operand == Operand::floating}};
  if (transfer->kind == Effect::Kind::load && operand == Operand::reversed) {
    effects.push_back({Effect::Kind::number, word.rt()});
  }
  if (transfer->kind == Effect::Kind::load && operand == Operand::pair) {
    effects.push_back({Effect::Kind::forget, word.rt()});
    effects.push_back({Effect::Kind::forget, static_cast<Register>(word.rt() ^ 1)});
  }
  if (transfer->updates) effects.push_back({Effect::Kind::set, word.ra(), address});
  return effects;
}

// Words from RT upward, where r0 follows r31.
std::vector<Effect> several_words(Effect::Kind kind, Word word, std::int64_t offset, unsigned bytes) {
  std::vector<Effect> effects;
  for (unsigned at = 0; at < bytes; at += 4) {
    effects.push_back({kind,
                       static_cast<Register>((word.rt() + at / 4) % 32),
                       {.base = word.ra_or_zero(), .offset = offset + at},
                       static_cast<std::uint16_t>(std::min(4U, bytes - at))});
  }
  return effects;
}

std::vector<Effect> indexed_effects(Word word) {
  const Sum address = word.ra() == 0 ? Sum{word.rb()} : Sum{word.ra(), word.rb()};
  const unsigned string_bytes = word.rb() == 0 ? 32 : word.rb();
  switch (word.x_opcode()) {
    case 597:  // lswi
      return several_words(Effect::Kind::load, word, 0, string_bytes);
    case 725:  // stswi
      return several_words(Effect::Kind::store, word, 0, string_bytes);
    case 533: {  // lswx: XER says how many registers it fills.
      std::vector<Effect> effects{{Effect::Kind::load, no_register, address}};
      for (Register each = 0; each < 32; ++each) effects.push_back({Effect::Kind::forget, each});
      return effects;
    }
    case 269:  // lxvl and lxvll: RB holds the length.
    case 301:
      return {{Effect::Kind::load, no_register, {word.ra_or_zero()}}};
    case 397:  // stxvl, stxvll
    case 429:
      return {{Effect::Kind::store, no_register, {word.ra_or_zero()}}};
    default:
      return transfer_effects(indexed_transfer(word.x_opcode()), word, address);
  }
}

// Empty unless it is a load, a store or an operation on a cache block.
std::vector<Effect> memory_effects(Word word) {
  const auto opcode = word.opcode();
  if (opcode == 31) return indexed_effects(word);
  if (opcode < 32) return {};
  if (opcode == 46 || opcode == 47) {  // lmw, stmw
    return several_words(opcode == 46 ? Effect::Kind::load : Effect::Kind::store, word, word.si(),
                         4 * (32U - word.rt()));
  }
  Sum address{.base = word.ra_or_zero(), .offset = word.si()};
  if (opcode < 56) return transfer_effects(classic_transfer(opcode - 32), word, address);
  const bool is_dq = opcode == 56 || (opcode == 61 && word.field(30, 31) == 1);
  address.offset &= is_dq ? ~15 : ~3;
  return transfer_effects(aligned_transfer(word), word, address);
}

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
