#pragma once

#include "host/code/isa/effects.hpp"
#include "host/code/symbols/dwarf_entries.hpp"

namespace sonde::types {

// Where DWARF puts a variable, or a piece of one.
struct Location {
  enum class Kind : std::uint8_t {
    in_register,
    register_plus,  // Its value is the register's plus `offset`.
    in_memory,      // At `offset` from the register or, with no register, from the CFA.
  };

  Kind kind = Kind::in_register;
  isa::Register number = isa::no_register;
  std::int64_t offset = 0;
  std::uint64_t piece_offset = 0;
  std::uint64_t piece_size = 0;  // 0 for the whole variable.
  bool is_listed = false;        // It holds from `start` to `end`. Otherwise, throughout the variable's scope.
  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

// Those of the forms above; others are left out. `function` gives the frame base.
std::vector<Location> locations_of(Dwarf_Die& variable, Dwarf_Die& function);

}  // namespace sonde::types
