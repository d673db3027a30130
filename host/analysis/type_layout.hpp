#pragma once

#include "host/analysis/type_profile.hpp"

namespace sonde {

struct LayoutRow {
  MemberUse member;
  bool is_hole = false;
  std::uint32_t bit_size = 0;  // As in DataMember.
  std::uint32_t bit_offset = 0;
};

struct TypeLayout {
  static constexpr std::size_t most_members = 10'000;
  static constexpr std::size_t deepest_nesting = 32;

  std::vector<LayoutRow> rows;  // By offset.
  bool is_cut = false;          // By those limits. It still has every member with samples.
};

// Only the members that have samples.
TypeLayout sampled_layout(const TypeUse& use);
// Every member, those of nested structs and of an array's first element too, and the holes between them.
TypeLayout whole_layout(const TypeUse& use);

// Whether `name` is the type's, with or without "struct", "class", "union" or "enum".
bool is_called(const DataType& type, std::string_view name);

}  // namespace sonde
