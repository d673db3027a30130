#pragma once

#include <optional>

#include "host/code/symbols/dwarf_entries.hpp"
#include "host/code/symbols/elf_file.hpp"

namespace sonde {

// The name of the .dwo file if the unit is a skeleton, which is all that -gsplit-dwarf leaves in a program. Else null.
const char* split_file_name(Dwarf_Die& unit);

// A skeleton, joined with the rest of its unit. The skeleton's DWARF must outlast it.
class SplitUnit {
 public:
  // `dwo` is a whole .dwo file, and `abi` that of the skeleton's. Nothing if it does not hold the unit.
  static std::optional<SplitUnit> join(Dwarf_Die& skeleton, TargetAbi abi, ByteView dwo);

  // These are the roots of two units: one has the files and lines, and the other the functions and types.
  Dwarf_Die lines() const { return lines_; }
  Dwarf_Die entries() const { return entries_; }

 private:
  SplitUnit(ElfFile stand_in, Dwarf_Die lines, Dwarf_Die entries)
      : stand_in_{std::move(stand_in)}, lines_{lines}, entries_{entries} {}

  ElfFile stand_in_;
  Dwarf_Die lines_;
  Dwarf_Die entries_;
};

}  // namespace sonde
