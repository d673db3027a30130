#include "host/code/isa/powerpc/text.hpp"

#include <array>

#include <fmt/core.h>

namespace sonde::isa::powerpc {
namespace {

// Capstone 4 calls every unconditional "bc" a "bdnz", and gives a branch to itself no target.
void mend_branch_text(Item& item, Word word) {
  const auto& targets = item.instruction.targets;
  const auto target = targets.empty() ? item.address + 4 : targets.front();
  if (!item.instruction.may_skip) {
    item.mnemonic = fmt::format("bc{}{}", word.lk() ? "l" : "", word.field(30, 30) != 0 ? "a" : "");
    item.operands = fmt::format("{}, {}, {:#x}", word.field(6, 10), word.field(11, 15), target);
  } else if (word.field(16, 29) == 0) {
    item.operands += fmt::format("{}{:#x}", item.operands.empty() ? "" : ", ", target);
  }
}

void mend_extended_text(Item& item, Word word) {
  // In lswi, stswi and the cache-inhibited loads and stores, it writes r0 for the RA that means zero.
  const auto x = word.x_opcode();
  if ((x == 597 || x == 725 || (x >= 789 && x % 32 == 21)) && word.ra() == 0) {
    if (const auto at = item.operands.find(" r0,"); at != std::string::npos) item.operands.erase(at + 1, 1);
  }
  if (x == 444 && word.rs() == word.rb()) {
    item.mnemonic = word.rc() ? "mr." : "mr";
    item.operands = fmt::format("r{}, r{}", word.ra(), word.rs());
  }
}

Addition add_immediate(const char* name, Word word, Register source, std::int64_t unit) {
  const auto source_text = source == no_register ? "" : fmt::format("r{}, ", source);
  return {name,
          fmt::format("r{}, {}{}", word.rt(), source_text, immediate_text(word.si())),
          {Effect::Kind::set, word.rt(), {.base = source, .offset = word.si() * unit}}};
}

std::optional<Addition> add_registers(Word word) {
  const auto named = [&](const char* stem) {
    return fmt::format("{}{}{}", stem, word.oe() ? "o" : "", word.rc() ? "." : "");
  };
  const auto two = [&] { return fmt::format("r{}, r{}", word.rt(), word.ra()); };
  const auto three = [&] { return fmt::format("{}, r{}", two(), word.rb()); };
  const Effect sum{Effect::Kind::set, word.rt(), {word.ra(), word.rb()}};
  const Effect with_carry{Effect::Kind::forget, word.rt()};
  switch (word.xo_opcode()) {
    case 266:
      return Addition{named("add"), three(), sum};
    case 10:
      return Addition{named("addc"), three(), sum};
    case 138:
      return Addition{named("adde"), three(), with_carry};
    case 234:
      return Addition{named("addme"), two(), with_carry};
    case 202:
      return Addition{named("addze"), two(), with_carry};
    default:
      break;
  }
  if (word.rc()) return std::nullopt;
  if (word.x_opcode() == 74) return Addition{"addg6s", three(), {Effect::Kind::number, word.rt()}};
  if (word.field(23, 30) != 170) return std::nullopt;
  return Addition{"addex", fmt::format("{}, {}", three(), word.field(21, 22)), with_carry};
}

Addition add_to_pc(Word word, std::uint64_t address) {
  const auto high = sign_extend(word.field(16, 25) << 6 | word.field(11, 15) << 1 | word.field(31, 31), 2);
  const auto value = static_cast<std::int64_t>(address + 4 + static_cast<std::uint64_t>(high * 0x10000));
  return {"addpcis",
          fmt::format("r{}, {}", word.rt(), immediate_text(high)),
          {Effect::Kind::set, word.rt(), {.offset = value}}};
}

}  // namespace

std::string immediate_text(std::int64_t value) {
  return value >= -9 && value <= 9 ? std::to_string(value) : fmt::format("{:#x}", value);
}

bool print_reserving_load(Item& item, Word word) {
  if (word.opcode() != 31 || word.x_opcode() % 32 != 20 || word.x_opcode() >= 128) return false;
  item.mnemonic = std::array{"lwarx", "lbarx", "ldarx", "lharx"}[word.x_opcode() / 32];
  item.operands = fmt::format("r{}, {}{}, r{}{}", word.rt(), word.ra() == 0 ? "" : "r", word.ra(), word.rb(),
                              word.rc() ? ", 1" : "");
  return true;
}

void mend_text(Item& item, Word word) {
  switch (word.opcode()) {
    case 2:  // tdi, twi, mulli, subfic and cmpi end in a signed number, which it prints as unsigned.
    case 3:
    case 7:
    case 8:
    case 11:
      item.operands.resize(item.operands.rfind(' ') + 1);
      item.operands += immediate_text(word.si());
      return;
    case 16:
      return mend_branch_text(item, word);
    case 31:
      return mend_extended_text(item, word);
    default:
      return;
  }
}

std::optional<Addition> as_addition(Word word, std::uint64_t address) {
  switch (word.opcode()) {
    case 12:
      return add_immediate("addic", word, word.ra(), 1);
    case 13:
      return add_immediate("addic.", word, word.ra(), 1);
    case 14:
      return add_immediate(word.ra() == 0 ? "li" : "addi", word, word.ra_or_zero(), 1);
    case 15:
      return add_immediate(word.ra() == 0 ? "lis" : "addis", word, word.ra_or_zero(), 0x10000);
    case 19:
      return word.field(26, 30) == 2 ? std::optional{add_to_pc(word, address)} : std::nullopt;
    case 31:
      return add_registers(word);
    default:
      return std::nullopt;
  }
}

}  // namespace sonde::isa::powerpc
