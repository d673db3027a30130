#include "host/listing/mapping_symbols.hpp"

#include <algorithm>
#include <set>

#include <gelf.h>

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
  Elf_Scn* table = nullptr;
  for (const auto& section : symtab->sections()) {
    if (section.is_code) code_sections.insert(section.index);
    if (section.type == SHT_SYMTAB) table = elf_getscn(symtab->handle(), section.index);
  }
  GElf_Shdr header{};
  if (gelf_getshdr(table, &header) == nullptr) return;
  Elf_Data* symbols = elf_getdata(table, nullptr);
  GElf_Sym symbol{};
  for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_NOTYPE || !code_sections.contains(symbol.st_shndx)) continue;
    const char* name = elf_strptr(symtab->handle(), header.sh_link, symbol.st_name);
    if (name != nullptr && is_mapping_symbol(name)) marks_.push_back({symbol.st_value, static_cast<Content>(name[1])});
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

}  // namespace sonde
