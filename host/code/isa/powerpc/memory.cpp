#include "host/code/isa/powerpc/memory.hpp"

#include <algorithm>
#include <array>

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

}  // namespace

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

}  // namespace sonde::isa::powerpc
