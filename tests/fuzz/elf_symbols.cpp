// Input: an ELF file. It reaches what we parse ourselves; DWARF is libdw's to parse.
#include <cstdlib>

#include "host/code/symbols/debug_sections.hpp"
#include "host/code/symbols/function_list.hpp"
#include "host/code/symbols/symbol_table.hpp"
#include "host/code/symbols/unit_ranges.hpp"

// libelf 0.188 does not free the section names that elf_strptr has read from some damaged files.
extern "C" const char* __lsan_default_suppressions() { return "leak:libelf.so"; }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  read_unit_ranges({data, size}, std::endian::little);
  const auto elf = ElfFile::open(Bytes{data, data + size});
  if (!elf) return 0;
  elf->build_id();
  debug_link(*elf);
  shared_dwarf_link(*elf);
  const auto mini = mini_debug_info(*elf);
  for (const auto& range : elf->code()) {
    if (range.bytes.size() > size) std::abort();
  }
  const auto functions = list_functions(&*elf, mini ? &*mini : &*elf);
  SymbolTable symbols{elf->segments(), functions};
  for (const auto& function : functions) {
    const bool has_room = function.address + function.size > function.address;
    if (has_room && !symbols.function_at(function.address)) std::abort();
  }
  read_unit_ranges(elf->section_bytes(".debug_aranges"), elf->abi().byte_order);
  const HiddenSections hidden{elf->handle(), DwarfParts::lines};
  const auto unpacked = unpack_sections(elf->handle());
  return 0;
}
