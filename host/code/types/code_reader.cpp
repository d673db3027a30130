#include "host/code/types/code_reader.hpp"

#include <algorithm>

namespace sonde {

std::optional<std::size_t> ReadFunction::item_at(std::uint64_t address) const {
  auto item = std::ranges::upper_bound(listing.items, address, {}, &isa::Item::address);
  if (item == listing.items.begin()) return std::nullopt;
  --item;
  if (address - item->address >= item->bytes.size()) return std::nullopt;
  return static_cast<std::size_t>(item - listing.items.begin());
}

std::optional<std::size_t> ReadFunction::item_before(std::size_t item) const {
  if (item == 0 || jump_targets.contains(listing.items[item].address)) return std::nullopt;
  const isa::Item& before = listing.items[item - 1];
  const isa::Instruction& instruction = before.instruction;
  const bool runs_on =
      instruction.flow == isa::Flow::next || (instruction.may_skip && instruction.flow != isa::Flow::call);
  return before.kind != isa::Item::Kind::data && runs_on ? std::optional{item - 1} : std::nullopt;
}

bool has_dwarf(const FoundFile& file) { return file.debug && file.debug->has_dwarf(); }

std::optional<UnknownReason> CodeReader::obstacle(const FoundFile& file) {
  if (!file.program) return UnknownReason::no_code;
  const auto [entry, is_new] = tools_.try_emplace(&file);
  if (is_new) entry->second.lister = Lister::of(*file.program, file.symtab.get());
  return entry->second.lister ? std::nullopt : std::optional{UnknownReason::other_isa};
}

ReadFunction CodeReader::read(const FoundFile& file, const ElfFunction& function) {
  if (obstacle(file)) return {};
  Tools& tools = tools_.at(&file);
  // The tracker takes DWARF's addresses for the program's, which prelink can have moved.
  const bool can_type = has_dwarf(file) && file.debug->bias() == 0;
  if (!tools.typer) tools.typer.emplace(*file.program, can_type ? file.debug.get() : nullptr);
  ReadFunction read{tools.lister->list(function), {}, {}};
  read.accesses = tools.typer->accesses_in(read.listing);
  for (const isa::Item& item : read.listing.items) {
    if (item.instruction.flow != isa::Flow::jump) continue;
    read.jump_targets.insert(item.instruction.targets.begin(), item.instruction.targets.end());
  }
  return read;
}

}  // namespace sonde
