#pragma once

#include <map>

#include <dwarf.h>

#include "host/code/symbols/split_file.hpp"
#include "host/code/symbols/split_unit.hpp"
#include "host/code/symbols/sysroot_index.hpp"

namespace sonde {

// Finds the split units of one debug file, each when it is first needed. A file is used only if it has the unit's ID.
class SplitSearch {
 public:
  struct Places {
    std::vector<HostPlace> packages;    // Where one may be.
    std::vector<HostPlace> folders;     // Of the debug file and the program, with their last slash.
    std::vector<std::string> roots;     // In which the path that a skeleton names is tried.
    std::vector<std::string> sysroots;  // Searched all through.
  };

  SplitSearch(TargetAbi abi, Places places, std::shared_ptr<SysrootIndexes> indexes)
      : abi_{abi}, places_{std::move(places)}, indexes_{std::move(indexes)} {}

  // Null if it is not found. It lasts as long as this does.
  const SplitUnit* find(Dwarf_Die& skeleton);
  // Tells of the units that were not found, if any.
  std::optional<std::string> shortfall() const;

 private:
  struct Wanted {
    Dwarf_Die& skeleton;
    std::optional<SplitUnit>& unit;
    std::string refusal;  // Of the first file that was in its place.
  };

  bool search(Wanted& wanted, const std::string& name);
  bool try_file(Wanted& wanted, const HostPlace& place);
  bool try_unit(Wanted& wanted, const SplitFile& file, const HostPlace& place);

  TargetAbi abi_;
  Places places_;
  std::shared_ptr<SysrootIndexes> indexes_;
  std::map<HostPlace, SplitFile> packages_;  // These stay open.
  std::map<HostPlace, std::string> flawed_;
  std::map<const Dwarf_CU*, std::optional<SplitUnit>> units_;
  std::map<std::uint64_t, std::string> missing_;  // Why, by ID.
};

// Calls `visit(die, type)` as for_each_unit() does, but with a skeleton's split unit and its types in its place.
template <class Visit>
bool for_each_whole_unit(const ElfFile& file, Visit visit) {
  return for_each_unit(file.dwarf(), [&](Dwarf_Die& die, std::uint8_t type) {
    if (split_file_name(die) == nullptr) return visit(die, type);
    const SplitUnit* split = file.split_search() != nullptr ? file.split_search()->find(die) : nullptr;
    if (split == nullptr) return;
    Dwarf_Die entries = split->entries();
    visit(entries, std::uint8_t{DW_UT_compile});
    for_each_unit(dwarf_cu_getdwarf(entries.cu), [&](Dwarf_Die& other, std::uint8_t kind) {
      if (kind == DW_UT_type || kind == DW_UT_split_type) visit(other, std::uint8_t{DW_UT_type});
    });
  });
}

}  // namespace sonde
