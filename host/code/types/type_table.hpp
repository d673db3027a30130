#pragma once

#include <deque>

#include "common/abi/target.hpp"
#include "host/code/types/data_access.hpp"
#include "host/code/types/dwarf_index.hpp"

namespace sonde::types {

// Turns DWARF's types into DataTypes, each when it is first asked for. Keeps the reference.
class TypeTable {
 public:
  static constexpr std::size_t deepest_nesting = 200;
  static constexpr std::uint64_t largest_type = std::uint64_t{1} << 40;

  TypeTable(const DwarfIndex& index, TargetAbi abi) : index_{index}, abi_{abi} {}

  // The type of a variable or a member, or the one that a function returns.
  const DataType& type_of(Dwarf_Die& holder) { return type_of(holder, 0); }
  const DataType& pointee_of(const DataType& pointer);

 private:
  const DataType& type_of(Dwarf_Die& holder, std::size_t depth);
  const DataType& read(Dwarf_Die& die, std::size_t depth);
  const DataType& read_new(Dwarf_Die& die, std::size_t depth);
  const DataType& read_alias(Dwarf_Die& die, std::size_t depth);
  const DataType& read_array(Dwarf_Die& die, std::size_t depth);
  const DataType& read_record(Dwarf_Die& die, std::size_t depth);
  std::optional<DataMember> read_member(Dwarf_Die& die, std::size_t depth);
  std::string name_of(std::optional<Dwarf_Die> die, std::size_t depth = 0) const;
  const DataType& keep(DataType type);

  const DwarfIndex& index_;
  TargetAbi abi_;
  DataType nothing_{.name = "void", .members = {}};
  std::deque<DataType> types_;
  std::unordered_map<const void*, const DataType*> by_die_;
  std::unordered_map<const DataType*, Dwarf_Die> pointers_;
};

}  // namespace sonde::types
