#include "host/code/symbols/dynamic_table.hpp"

#include <elf.h>

#include <algorithm>

namespace sonde {

DynamicTable::DynamicTable(const ElfFile& elf) : elf_{elf} {
  const auto segment = elf.has_code() ? elf.segment(PT_DYNAMIC) : std::nullopt;
  if (!segment) return;
  const TargetReader entries{segment->bytes, elf.abi()};
  const auto word = elf.abi().word_bytes();
  for (std::uint64_t at = 0; const auto content = entries.unsigned_at(at + word, word); at += 2 * word) {
    const auto tag = entries.unsigned_at(at, word).value_or(DT_NULL);
    if (tag == DT_NULL) break;
    values_.emplace(tag, *content);
  }
}

std::uint64_t DynamicTable::value(std::uint64_t tag) const {
  const auto found = values_.find(tag);
  return found != values_.end() ? found->second : 0;
}

TargetReader DynamicTable::table_at(std::uint64_t tag) const {
  const auto address = value(tag);
  return {address != 0 ? elf_.bytes_from(address) : ByteView{}, elf_.abi()};
}

std::optional<ElfSymbol> DynamicTable::symbol(std::uint64_t index) const {
  const bool wide = elf_.abi().word_size == WordSize::bits64;
  const std::uint64_t size = wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
  const auto entry = table_at(DT_SYMTAB).bytes_at(index * size, size);
  if (!entry) return std::nullopt;
  const auto field = [&](std::uint64_t offset, std::size_t width) {
    return TargetReader{*entry, elf_.abi()}.unsigned_at(offset, width).value_or(0);
  };
  const auto names = table_at(DT_STRTAB).bytes();
  const auto name = names.subspan(static_cast<std::size_t>(std::min<std::uint64_t>(field(0, 4), names.size())));
  return ElfSymbol{text_before_nul(name.first(std::min(name.size(), longest_symbol_name))),
                   wide ? field(8, 8) : field(4, 4), wide ? field(16, 8) : field(8, 4),
                   static_cast<std::uint8_t>(field(wide ? 4 : 12, 1)),
                   static_cast<std::uint16_t>(field(wide ? 6 : 14, 2))};
}

// Only the hash tables tell how many symbols there are.
std::uint64_t DynamicTable::symbol_count() const {
  const std::size_t hash_word = elf_.machine() == EM_S390 ? elf_.abi().word_bytes() : 4;
  if (const auto chains = table_at(DT_HASH).unsigned_at(hash_word, hash_word)) return *chains;

  // GNU's ends with the chain of the highest bucket, whose last entry is odd.
  const auto table = table_at(DT_GNU_HASH);
  const auto word = [&](std::uint64_t offset) { return table.unsigned_at(offset, 4); };
  const auto first_hashed = word(4).value_or(0);
  const auto buckets_at = 16 + word(8).value_or(0) * elf_.abi().word_bytes();
  const auto chains_at = buckets_at + 4 * word(0).value_or(0);
  if (chains_at > table.bytes().size()) return 0;
  std::uint64_t last = 0;
  for (auto at = buckets_at; at < chains_at; at += 4) last = std::max(last, word(at).value_or(0));
  if (last < first_hashed) return first_hashed;
  while (word(chains_at + 4 * (last - first_hashed)).value_or(1) % 2 == 0) ++last;
  return last + 1;
}

std::vector<ElfSymbol> DynamicTable::symbols() const {
  std::vector<ElfSymbol> all;
  for (const auto count = symbol_count(); all.size() < count;) {
    const auto next = symbol(all.size());
    if (!next) break;
    all.push_back(*next);
  }
  return all;
}

std::vector<ElfRelocation> DynamicTable::relocations(std::uint64_t tag, std::uint64_t size_tag,
                                                     bool with_addends) const {
  const TargetReader table{table_at(tag).bytes_at(0, value(size_tag)).value_or(ByteView{}), elf_.abi()};
  const auto word = elf_.abi().word_bytes();
  std::vector<ElfRelocation> all;
  for (std::uint64_t at = 0; const auto info = table.unsigned_at(at + word, word);
       at += (with_addends ? 3 : 2) * word) {
    all.push_back({table.unsigned_at(at, word).value_or(0), static_cast<std::uint32_t>(*info >> (word == 8 ? 32 : 8)),
                   with_addends ? table.unsigned_at(at + 2 * word, word) : std::nullopt});
  }
  return all;
}

std::vector<ElfRelocation> DynamicTable::plt_relocations() const {
  return relocations(DT_JMPREL, DT_PLTRELSZ, value(DT_PLTREL) == DT_RELA);
}

std::vector<ElfRelocation> DynamicTable::other_relocations() const {
  return value(DT_RELA) != 0 ? relocations(DT_RELA, DT_RELASZ, true) : relocations(DT_REL, DT_RELSZ, false);
}

}  // namespace sonde
