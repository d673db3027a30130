#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <elfutils/libdw.h>

// Reading DWARF's entries (DIEs). What is damaged reads as absent.
namespace sonde {

constexpr std::size_t deepest_dwarf_nesting = 1024;

// Calls `visit(die, type)` for each unit, with its DW_UT_* type.
template <class Visit>
void for_each_unit(Dwarf* dwarf, Visit visit) {
  std::uint8_t type = 0;
  Dwarf_Die die{};
  // Asked for a unit's second DIE, libdw would open a .dwo file at whatever path the unit names.
  for (Dwarf_CU* unit = nullptr; dwarf_get_units(dwarf, unit, &unit, nullptr, &type, &die, nullptr) == 0;) {
    visit(die, type);
  }
}

// Calls `visit(die, depth)` for the DIEs below `top`, and goes into those for which it returns true. Its children
// have depth 0.
template <class Visit>
void walk_below(Dwarf_Die& top, Visit visit) {
  std::vector<Dwarf_Die> path(1);
  if (dwarf_child(&top, &path.back()) != 0) return;
  for (Dwarf_Off last = 0; !path.empty();) {
    // A damaged sibling link could lead over the same DIEs again and again.
    const auto offset = dwarf_dieoffset(&path.back());
    if (std::exchange(last, offset) >= offset) return;
    Dwarf_Die child{};
    if (visit(path.back(), path.size() - 1) && path.size() < deepest_dwarf_nesting &&
        dwarf_child(&path.back(), &child) == 0) {
      path.push_back(child);
      continue;
    }
    while (!path.empty() && dwarf_siblingof(&path.back(), &path.back()) != 0) path.pop_back();
  }
}

// Calls `visit(start, end)` for each stretch of the DIE's code.
template <class Visit>
void for_each_range(Dwarf_Die& die, Visit visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) visit(start, end);
}

// The linker leaves the DWARF of code that it drops, at address 0 (1 in a list that 0 would end). In a
// position-independent file that overlaps real code.
constexpr bool is_discarded(std::uint64_t start) { return start <= 1; }

inline std::optional<std::uint64_t> number_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) != 0) return std::nullopt;
  return value;
}

// These two also look at the declaration, or the abstract function, that the DIE stands for.
inline const char* text_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute{};
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

inline std::optional<Dwarf_Die> die_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Die found{};
  if (dwarf_formref_die(dwarf_attr_integrate(&die, name, &attribute), &found) == nullptr) return std::nullopt;
  return found;
}

}  // namespace sonde
