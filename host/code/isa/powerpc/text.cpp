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

}  // namespace sonde::isa::powerpc
