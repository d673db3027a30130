#pragma once

#include <map>

#include "host/code/symbols/elf_file.hpp"

namespace sonde {

struct ElfRelocation {
  std::uint64_t slot = 0;  // The address that the loader writes to.
  std::uint32_t symbol = 0;
  std::optional<std::uint64_t> addend;  // Without one, the slot holds it.
};

// What PT_DYNAMIC tells the loader. It needs no section headers, which sstrip removes. Keeps the reference.
class DynamicTable {
 public:
  explicit DynamicTable(const ElfFile& elf);

  // 0 if the tag is absent.
  std::uint64_t value(std::uint64_t tag) const;
  std::optional<ElfSymbol> symbol(std::uint64_t index) const;
  std::vector<ElfSymbol> symbols() const;
  std::vector<ElfRelocation> plt_relocations() const;
  std::vector<ElfRelocation> other_relocations() const;

 private:
  TargetReader table_at(std::uint64_t tag) const;
  std::uint64_t symbol_count() const;
  std::vector<ElfRelocation> relocations(std::uint64_t tag, std::uint64_t size_tag, bool with_addends) const;

  const ElfFile& elf_;
  std::map<std::uint64_t, std::uint64_t> values_;
};

}  // namespace sonde
