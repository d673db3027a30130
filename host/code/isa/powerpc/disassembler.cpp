#include "host/code/isa/powerpc/disassembler.hpp"

#include <algorithm>
#include <bitset>
#include <set>
#include <vector>

#include <fmt/core.h>

#include "common/abi/target.hpp"
#include "host/code/isa/capstone.hpp"
#include "host/code/isa/powerpc/text.hpp"
#include "host/code/isa/powerpc/translate.hpp"

namespace sonde::isa::powerpc {
namespace {

// The data that compilers put inside a 64-bit function.

// glibc also aborts with a word of zeros, so the table must end where the function does.
// Whether a traceback table is all that `rest`, the end of a function, holds.
bool is_traceback_table(ByteView rest, TargetAbi abi) {
  Cursor table{rest, abi.byte_order};
  if (abi.word_size != WordSize::bits64 || table.u32() != 0) return false;
  const auto fixed = table.take(8);
  if (!table.ok() || fixed[0] != 0) return false;  // The version.

  if (fixed[6] != 0 || fixed[7] > 1) table.take(4);                        // The kinds of the parameters.
  if ((fixed[2] & 0x20) != 0) table.take(4);                               // The length of the code.
  if ((fixed[3] & 0x80) != 0) table.take(4);                               // An interrupt handler's mask.
  if ((fixed[2] & 0x08) != 0) table.take(std::uint64_t{table.u32()} * 4);  // Controlled storage.
  if ((fixed[3] & 0x40) != 0) table.take(table.u16());                     // The name.
  if ((fixed[3] & 0x20) != 0) table.take(1);                               // The register of alloca.
  return table.ok() && table.rest().size() < 4;
}

// Where each entry leads, if a table of distances from its own start lies `start` bytes into the function.
std::vector<std::uint64_t> jump_table_targets(const TargetReader& function, std::size_t start, std::uint64_t address) {
  std::vector<std::uint64_t> targets;
  if (function.abi().word_size != WordSize::bits64) return targets;
  std::uint64_t end = function.bytes().size();
  for (std::uint64_t at = start; at + 4 <= end; at += 4) {
    const auto distance = sign_extend(function.unsigned_at(at, 4).value_or(0), 4);
    const std::uint64_t place = start + static_cast<std::uint64_t>(distance);
    // A case may lie in the function's cold part. No instruction reads as a small positive number, and only a rare
    // floating-point one, all in f31, as a small negative one.
    const bool is_near = distance > -(1 << 21) && distance < (1 << 26);
    if (!is_near || distance % 4 != 0 || (place >= start && place <= at)) break;
    if (distance > 0 && place < end) end = place;
    targets.push_back(address + place);
  }
  return targets;
}

constexpr std::uint32_t bctr = 0x4e800420;
constexpr std::uint32_t bcl_over_literal = 0x429f0009;

constexpr std::uint64_t register_bits(unsigned first, unsigned last) { return (2ULL << last) - (1ULL << first); }

constexpr Convention convention{
    .stack_pointer = 1,
    .result = 3,
    .clobbered = register_bits(0, 0) | register_bits(3, 12) | register_bits(link_register, count_register),
    .stack_at_entry = 0,
    .saved_by_callee = register_bits(14, link_register)};

Item raw_item(Item::Kind kind, ByteView bytes, std::uint64_t address, std::endian order) {
  const std::size_t width = bytes.size() % 4 == 0 ? 4 : 1;
  Item item{kind, address, bytes, width == 4 ? ".long" : ".byte", {}, {}};
  for (std::size_t at = 0; at < bytes.size(); at += width) {
    const std::uint32_t value = width == 4 ? load<std::uint32_t>(&bytes[at], order) : bytes[at];
    item.operands += fmt::format("{}0x{:0{}x}", at == 0 ? "" : ", ", value, 2 * width);
  }
  return item;
}

// "ori" adds only where the low half is known to be zero: after "lis", with no way in between the two.
void join_halves(std::vector<Item>& items, std::endian order) {
  std::set<std::uint64_t> entered;
  for (const auto& item : items) entered.insert(item.instruction.targets.begin(), item.instruction.targets.end());
  std::bitset<register_count> from_lis;
  for (auto& item : items) {
    const bool is_known = item.kind == Item::Kind::instruction;
    if (!is_known || entered.contains(item.address)) from_lis.reset();
    if (!is_known) continue;
    auto& instruction = item.instruction;
    const Word word{load<std::uint32_t>(item.bytes.data(), order)};
    if (word.opcode() == 24 && word.ui() != 0 && from_lis[word.rs()]) {
      instruction.effects = {{Effect::Kind::set, word.ra(), {.base = word.rs(), .offset = word.ui()}}};
    }
    for (const auto& effect : instruction.effects) {
      if (effect.kind != Effect::Kind::store && effect.target != no_register) from_lis.reset(effect.target);
    }
    if (word.opcode() == 15 && word.ra() == 0) from_lis.set(word.rt());
    if (instruction.flow == Flow::call) {
      from_lis &= ~convention.clobbered;
    } else if (instruction.flow != Flow::next && !instruction.may_skip) {
      from_lis.reset();
    }
  }
}

}  // namespace

// A 32-bit program may use any instruction of a 64-bit CPU, so Capstone's mode is the same for both.
PowerpcDisassembler::PowerpcDisassembler(TargetAbi abi, Vectors vectors)
    : abi_{abi},
      vectors_{vectors},
      capstone_{std::make_unique<Capstone>(
          CS_ARCH_PPC, CS_MODE_64 | (abi.byte_order == std::endian::big ? CS_MODE_BIG_ENDIAN : CS_MODE_LITTLE_ENDIAN),
          Capstone::Detail::text_only)} {}

PowerpcDisassembler::~PowerpcDisassembler() = default;

Item PowerpcDisassembler::decode(ByteView rest, std::uint64_t address) {
  const auto undecoded = [&](std::size_t size) {
    return raw_item(Item::Kind::undecoded, rest.first(std::min(size, rest.size())), address, abi_.byte_order);
  };
  if (rest.size() < 4) return undecoded(4);
  const Word word{load<std::uint32_t>(rest.data(), abi_.byte_order)};
  // POWER10's prefix changes the meaning of the next word, which alone would read as an older instruction.
  if (word.opcode() == 1) return undecoded(8);
  // Capstone would read these as AltiVec, and they write general registers.
  if (word.opcode() == 4 && vectors_ == Vectors::spe) return undecoded(4);

  Item item{Item::Kind::instruction, address, rest.first(4), {}, {}, {}};
  if (auto addition = as_addition(word, address)) {
    item.mnemonic = std::move(addition->mnemonic);
    item.operands = std::move(addition->operands);
  } else if (const auto* text = capstone_->decode(item.bytes, address)) {
    item.mnemonic = text->mnemonic;
    item.operands = text->op_str;
  } else if (!print_reserving_load(item, word)) {
    return undecoded(4);
  }
  item.instruction = translate(word, address, abi_.word_size);
  mend_text(item, word);
  return item;
}

Listing PowerpcDisassembler::list(ByteView code, std::uint64_t address) {
  Listing listing{abi_.word_size, convention, {}, {}};
  auto& items = listing.items;
  const TargetReader reader{code, abi_};
  std::size_t data_end = 0;
  for (std::size_t at = 0; at < code.size(); at += items.back().bytes.size()) {
    const auto rest = code.subspan(at);
    if (at >= data_end && is_traceback_table(rest, abi_)) data_end = code.size();
    if (at < data_end) {
      const auto bytes = rest.first(std::min<std::size_t>(4, rest.size()));
      items.push_back(raw_item(Item::Kind::data, bytes, address + at, abi_.byte_order));
      continue;
    }
    items.push_back(decode(rest, address + at));
    const auto word = reader.unsigned_at(at, 4);
    if (word == bcl_over_literal) data_end = at + 8;
    if (word == bctr) {
      auto& targets = items.back().instruction.targets;
      targets = jump_table_targets(reader, at + 4, address);
      data_end = at + 4 + 4 * targets.size();
      std::ranges::sort(targets);
      targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
    }
  }
  join_halves(items, abi_.byte_order);
  return listing;
}

}  // namespace sonde::isa::powerpc
