#pragma once

#include "host/code/symbols/elf_file.hpp"

namespace sonde {

// Longer names are cut. Heavy C++ templates reach a few thousand characters.
constexpr std::size_t longest_symbol_name = 16384;

struct ElfSymbol {
  std::string_view name;
  std::uint64_t value = 0;
  std::uint64_t size = 0;
  std::uint8_t info = 0;  // Binding and type.
  std::uint16_t section = 0;
};

// All of .symtab. The names last as long as the file.
std::vector<ElfSymbol> symtab_symbols(const ElfFile& elf);

}  // namespace sonde
