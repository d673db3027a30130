#include "host/code/listing/inline_data.hpp"

#include <elf.h>

#include <algorithm>
#include <set>

#include <fmt/core.h>

namespace sonde {
namespace {

// "$d", or "$d.5" from LLVM.
bool is_mapping_symbol(std::string_view name) {
  const auto stem = name.substr(0, name.find('.'));
  return stem == "$a" || stem == "$t" || stem == "$x" || stem == "$d";
}

}  // namespace

MappingSymbols::MappingSymbols(const ElfFile* symtab) {
  if (symtab == nullptr) return;
  // Sections of debug data have them too, at offsets that look like addresses.
  std::set<std::size_t> code_sections;
  for (const auto& section : symtab->sections()) {
    if (section.is_code) code_sections.insert(section.index);
  }
  for (const auto& symbol : symtab_symbols(*symtab)) {
    if (ELF32_ST_TYPE(symbol.info) != STT_NOTYPE || !code_sections.contains(symbol.section)) continue;
    if (is_mapping_symbol(symbol.name)) marks_.push_back({symbol.value, static_cast<Content>(symbol.name[1])});
  }
  // Of two at one address, code wins: the other marks the empty end of an earlier piece.
  std::ranges::sort(marks_, {}, [](const Mark& mark) {
    return std::pair{mark.address, mark.content != Content::data};
  });
}

std::optional<MappingSymbols::Stretch> MappingSymbols::at(std::uint64_t address) const {
  const auto next = std::ranges::upper_bound(marks_, address, {}, &Mark::address);
  if (next == marks_.begin()) return std::nullopt;
  return Stretch{std::prev(next)->content, next == marks_.end() ? UINT64_MAX : next->address};
}

void show_as_data(isa::Item& item, TargetAbi abi) {
  const auto size = item.bytes.size();
  item.kind = isa::Item::Kind::data;
  item.mnemonic = size == 4 ? ".word" : size == 2 ? ".short" : ".byte";
  item.operands = fmt::format("0x{:0{}x}", TargetReader{item.bytes, abi}.unsigned_at(0, size).value_or(0), 2 * size);
}

const isa::Effect* literal_load(const isa::Instruction& instruction) {
  if (instruction.effects.size() != 1) return nullptr;
  const auto& effect = instruction.effects.front();
  const bool is_fixed = effect.sum.base == isa::no_register && effect.sum.index == isa::no_register;
  return effect.kind == isa::Effect::Kind::load && is_fixed ? &effect : nullptr;
}

void show_literal(isa::Item& item, const ElfFile& program) {
  const auto* load = literal_load(item.instruction);
  if (load == nullptr) return;
  const TargetReader literal{program.bytes_from(static_cast<std::uint64_t>(load->sum.offset)), program.abi()};
  if (const auto value = literal.unsigned_at(0, load->size)) item.operands += fmt::format("  ; ={:#x}", *value);
}

}  // namespace sonde
