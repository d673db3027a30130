#include "host/code/symbols/elf_symbols.hpp"

#include <algorithm>
#include <map>

#include <gelf.h>

#include "host/code/symbols/dynamic_table.hpp"

namespace sonde {
namespace {

std::optional<ElfSection> section_of_type(const ElfFile& elf, std::uint32_t type) {
  for (const auto& section : elf.sections()) {
    if (section.type == type) return section;
  }
  return std::nullopt;
}

std::vector<ElfSymbol> symbols_in(const ElfFile& elf, const ElfSection& section) {
  std::vector<ElfSymbol> symbols;
  Elf_Scn* handle = elf_getscn(elf.handle(), section.index);
  Elf_Data* table = elf_getdata(handle, nullptr);
  GElf_Shdr header{};
  if (table == nullptr || gelf_getshdr(handle, &header) == nullptr) return symbols;
  GElf_Sym symbol{};
  for (int i = 0; gelf_getsym(table, i, &symbol) != nullptr; ++i) {
    const char* name = elf_strptr(elf.handle(), header.sh_link, symbol.st_name);
    symbols.push_back({name != nullptr ? name : "", symbol.st_value, symbol.st_size, symbol.st_info, symbol.st_shndx});
  }
  return symbols;
}

std::optional<ElfFunction> as_function(const ElfSymbol& symbol, std::uint16_t machine) {
  const auto type = GELF_ST_TYPE(symbol.info);
  const bool is_typed = type == STT_FUNC || type == STT_GNU_IFUNC;
  // Hand-written assembly often has no type.
  if ((!is_typed && type != STT_NOTYPE) || symbol.section == SHN_UNDEF) return std::nullopt;
  auto name = symbol.name.substr(0, longest_symbol_name);
  name = name.substr(0, name.find('@'));  // A symbol version.
  // $a, $t, $d and $x mark the kind of bytes that follow, and .L is the assembler's own.
  if (name.empty() || (!is_typed && (name.starts_with('$') || name.starts_with(".L")))) return std::nullopt;
  const std::uint64_t thumb_bit = machine == EM_ARM && is_typed ? symbol.value & 1 : 0;
  return ElfFunction{
      symbol.value - thumb_bit, symbol.size,           std::string{name}, GELF_ST_BIND(symbol.info) == STB_LOCAL,
      thumb_bit != 0,           type == STT_GNU_IFUNC, is_typed,          GELF_ST_BIND(symbol.info) == STB_WEAK};
}

}  // namespace

std::vector<ElfSymbol> symtab_symbols(const ElfFile& elf) {
  const auto table = section_of_type(elf, SHT_SYMTAB);
  return table ? symbols_in(elf, *table) : std::vector<ElfSymbol>{};
}

bool ElfFile::has_symtab() const { return section_of_type(*this, SHT_SYMTAB).has_value(); }

std::vector<ElfFunction> ElfFile::functions() const {
  auto table = section_of_type(*this, SHT_SYMTAB);
  if (!table) table = section_of_type(*this, SHT_DYNSYM);
  std::vector<ElfFunction> functions;
  for (const auto& symbol : table ? symbols_in(*this, *table) : DynamicTable{*this}.symbols()) {
    if (symbol.size == 0) continue;
    if (auto function = as_function(symbol, machine_)) functions.push_back(std::move(*function));
  }
  return functions;
}

std::vector<ElfFunction> ElfFile::labels() const {
  std::map<std::size_t, ElfSection> code_sections;
  std::vector<std::uint64_t> bounds;
  for (const auto& each : sections()) {
    if (!each.is_code) continue;
    code_sections.emplace(each.index, each);
    bounds.push_back(each.address + each.size);
  }
  std::vector<ElfFunction> labels;
  for (const auto& symbol : symtab_symbols(*this)) {
    const auto home = code_sections.find(symbol.section);
    auto function = home != code_sections.end() ? as_function(symbol, machine_) : std::nullopt;
    if (!function || function->address - home->second.address >= home->second.size) continue;
    bounds.push_back(function->address);
    if (symbol.size == 0) labels.push_back(std::move(*function));
  }
  std::ranges::sort(bounds);
  for (auto& label : labels) {
    const auto next = std::ranges::upper_bound(bounds, label.address);
    if (next != bounds.end()) label.size = *next - label.address;
  }
  return labels;
}

std::optional<std::uint64_t> ElfFile::symbol_value(std::string_view name) const {
  for (const auto& symbol : symtab_symbols(*this)) {
    if (symbol.name == name && symbol.section != SHN_UNDEF) return symbol.value;
  }
  return std::nullopt;
}

}  // namespace sonde
