#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "host/code/symbols/dwarf_entries.hpp"
#include "host/code/symbols/elf_file.hpp"
#include "host/code/symbols/range_map.hpp"

namespace sonde::types {

// What one pass over a file's DWARF finds. The DWARF must outlast it.
class DwarfIndex {
 public:
  struct Global {
    std::uint64_t address = 0;
    Dwarf_Die die{};
  };

  // Takes null for a file without DWARF.
  explicit DwarfIndex(const ElfFile* debug);

  std::optional<Dwarf_Die> function_at(std::uint64_t address);
  // The last variable that starts at or before the address.
  std::optional<Global> global_before(std::uint64_t address) const;
  // The declaration of a variable, by its name for the linker.
  std::optional<Dwarf_Die> external(std::string_view symbol) const;
  // For a struct that its own unit only declares. Nothing if different structs have its name.
  std::optional<Dwarf_Die> definition_of(Dwarf_Die& declaration) const;
  // With its namespaces and classes. Empty if it has no name.
  std::string full_name(Dwarf_Die& type) const;

 private:
  // False if it is damaged.
  bool read_unit(Dwarf_Die& unit);
  void add_variable(Dwarf_Die& die);
  void add_definition(Dwarf_Die& die);

  RangeMap<Dwarf_Die> functions_;
  std::map<std::uint64_t, Dwarf_Die> globals_;
  std::unordered_map<std::string_view, Dwarf_Die> externals_;
  std::unordered_map<std::string, std::optional<Dwarf_Die>> definitions_;
  std::unordered_map<const void*, Dwarf_Die> parents_;  // Of what lies in a namespace or a class, by its bytes.
};

}  // namespace sonde::types
