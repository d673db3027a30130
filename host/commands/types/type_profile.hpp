#pragma once

#include <functional>

#include "host/commands/annotate/sampled_code.hpp"

// Samples by the data that their instructions touch. Lists are largest first, and last as long as the SampledCode.
namespace sonde {

// An instruction that both loads and stores counts on both sides.
struct MemberUse {
  std::string name;  // As DataAccess::member.
  std::string type;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  Weight weight{};
  std::uint64_t loads = 0;
  std::uint64_t stores = 0;
};

struct VariableUse {
  DataAccess::Storage storage = DataAccess::Storage::global;
  std::string name;
  std::string function;  // For one on the stack.
  friend auto operator<=>(const VariableUse&, const VariableUse&) = default;
};

struct TypeUse {
  const DataType* type = nullptr;
  Weight weight;
  std::vector<MemberUse> members;
  std::vector<Weighed<VariableUse>> variables;  // The samples that reach it through a pointer are in none.
};

// What became of the samples in code that was read. The parts add up.
struct AccessTotals {
  Weight typed;
  Weight housekeeping;
  Weight unknown;
  Weight not_memory;
  Weight undecoded;
  std::map<Untyped, Weight> reasons;  // Of the housekeeping and the unknown.
};

struct FunctionAccesses {
  const SampledFunction* sampled = nullptr;
  AccessTotals totals;
};

struct TypeProfile {
  std::vector<TypeUse> types;
  AccessTotals totals;
  Weight unexamined;  // With the totals, all the chosen samples.
  DoubtTally why_unexamined;
  DoubtTally doubts;  // About files that were read.
  std::vector<FunctionAccesses> functions;
  Weight moved;  // To the instruction before.
};

// `progress` is told how many functions are done, of how many.
TypeProfile profile_types(SampledCode& code, const std::function<void(std::size_t, std::size_t)>& progress);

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
