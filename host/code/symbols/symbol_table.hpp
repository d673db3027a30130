#pragma once

#include <optional>
#include <vector>

#include "host/code/symbols/elf_file.hpp"

namespace sonde {

struct FunctionHit {
  std::string_view name;     // Demangled. Lasts as long as the table.
  std::uint64_t offset = 0;  // From the function's start.
  const ElfFunction* function = nullptr;
};

// The functions of one program or library.
class SymbolTable {
 public:
  SymbolTable(std::vector<ElfSegment> segments, std::vector<ElfFunction> functions);

  // The link-time address of a file offset, if a loaded segment holds it.
  std::optional<std::uint64_t> address_of(std::uint64_t file_offset) const;

  // The innermost function that covers the address. The nearest one before it would misname every static function of a
  // stripped library.
  std::optional<FunctionHit> function_at(std::uint64_t address);
  // In address order, with their names demangled. Of aliases, only the one that function_at() gives.
  std::vector<const ElfFunction*> functions();

 private:
  struct Entry {
    ElfFunction function;
    std::uint64_t reach = 0;  // The highest end of this function and those before it.
    bool demangled = false;

    const ElfFunction& readable();
  };
  std::vector<ElfSegment> segments_;
  std::vector<Entry> entries_;
};

}  // namespace sonde
