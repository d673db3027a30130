#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <elfutils/libdw.h>

// Reading DWARF's entries (DIEs). What is damaged reads as absent, and makes a walk return false.
namespace sonde {

constexpr std::size_t deepest_dwarf_nesting = 1024;

// Calls `visit(die, type)` for each unit, with its DW_UT_* type.
template <class Visit>
bool for_each_unit(Dwarf* dwarf, Visit visit) {
  std::uint8_t type = 0;
  Dwarf_Die die{};
  // Asked for a unit's second DIE, libdw would open a .dwo file at whatever path the unit names.
  for (Dwarf_CU* unit = nullptr;;) {
    const int status = dwarf_get_units(dwarf, unit, &unit, nullptr, &type, &die, nullptr);
    if (status != 0 || die.addr == nullptr) return status > 0;
    visit(die, type);
  }
}

// What ties a skeleton to its split unit.
inline std::uint64_t unit_id(Dwarf_Die& unit) {
  std::uint64_t id = 0;
  dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  return id;
}

// Calls `visit(die, depth)` for the DIEs below `top`, and goes into those for which it returns true. Its children
// have depth 0.
template <class Visit>
bool walk_below(Dwarf_Die& top, Visit visit) {
  std::vector<Dwarf_Die> path(1);
  if (const int status = dwarf_child(&top, &path.back()); status != 0) return status > 0;
  for (Dwarf_Off last = 0; !path.empty();) {
    // A damaged sibling link could lead over the same DIEs again and again.
    const auto offset = dwarf_dieoffset(&path.back());
    if (std::exchange(last, offset) >= offset) return false;
    Dwarf_Die child{};
    const bool goes_in = visit(path.back(), path.size() - 1) && path.size() < deepest_dwarf_nesting;
    int status = goes_in ? dwarf_child(&path.back(), &child) : 1;
    if (status == 0) path.push_back(child);
    while (status > 0 && !path.empty()) {
      status = dwarf_siblingof(&path.back(), &path.back());
      if (status > 0) path.pop_back();
    }
    if (status < 0) return false;
  }
  return true;
}

// Calls `visit(start, end)` for each stretch of the DIE's code.
template <class Visit>
bool for_each_range(Dwarf_Die& die, Visit visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  std::ptrdiff_t at = 0;
  while ((at = dwarf_ranges(&die, at, &base, &start, &end)) > 0) visit(start, end);
  return at == 0;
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
