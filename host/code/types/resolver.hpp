#pragma once

#include <set>

#include "host/code/types/function_facts.hpp"
#include "host/code/types/value.hpp"

namespace sonde::types {

// A member of an object, or the reason why an address names none.
struct TypedPlace {
  const DataType* type = nullptr;
  const Member* member = nullptr;
  Untyped reason = Untyped::untracked;
  DataAccess::Storage storage = DataAccess::Storage::pointer;
  const char* variable = nullptr;
  bool is_loose = false;  // The access is wider than the number that the pointer is said to point to.
  bool is_first_element = false;

  // Of two readings of one access, the higher tells more.
  int rank() const;
};

// Gives the values in one function their meaning, by its variables, the globals and the types.
class Resolver {
 public:
  // The instruction that a question is about.
  struct Where {
    std::size_t item = 0;
    const State& state;
  };

  Resolver(Program& program, const FunctionFacts& facts) : program_{program}, facts_{facts} {}

  TypedPlace place_of(const TrackedValue& address, std::uint64_t size, Where where);
  // Only within the object that the pointer points to, and never in a neighbour.
  TypedPlace place_within(const TrackedValue& pointer, std::uint64_t size);

  TrackedValue value_of(const DataType& type, const char* variable = nullptr);
  // Of the variable, or the piece of it, that a register holds.
  TrackedValue value_of(const Variable& variable);
  // What to believe of a register that DWARF speaks of.
  TrackedValue refined(const TrackedValue& tracked, const TrackedValue& declared, Where where);
  // What holds on both of two paths. `closes_loop` if the second comes back from later code.
  TrackedValue joined(const TrackedValue& first, const TrackedValue& second, bool closes_loop, Where where);

  // An offset outside a struct may be in its neighbour in an array, or in a larger struct that it is cast to. It
  // is taken for the neighbour only if the function is seen to step from one such struct to another.
  void note_use(const TrackedValue& value, const DataType& as_pointer_to);
  std::size_t stepped_type_count() const { return stepped_.size(); }

  // The variable that an address in the frame lies in.
  const Variable* stack_variable(std::int64_t& offset, Where where) const;
  bool is_in_global(const TrackedValue& number) {
    return number.is(TrackedValue::Kind::number) && global_pointer(number).has_value();
  }

 private:
  std::optional<TrackedValue> global_pointer(const TrackedValue& number);
  std::optional<TrackedValue> as_pointer(const TrackedValue& value, Where where);
  TypedPlace place_at(const TrackedValue& pointer, std::uint64_t offset, std::uint64_t size);
  TypedPlace place_in_element(const TrackedValue& pointer, std::uint64_t size);
  TypedPlace strided_place(const TrackedValue& address, std::uint64_t size, Where where);
  TypedPlace indexed_array(const TrackedValue& address, std::uint64_t size, Where where);
  TypedPlace array_place(const TrackedValue& address, std::uint64_t size, Where where);

  Program& program_;
  const FunctionFacts& facts_;
  std::set<std::uint64_t> stepped_;  // Fingerprints.
};

}  // namespace sonde::types
