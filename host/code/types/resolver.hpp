#pragma once

#include <set>

#include "host/code/types/function_facts.hpp"
#include "host/code/types/value.hpp"

namespace sonde::types {

// A member of an object, or the reason why an address names none.
struct Place {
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

  Place place_of(const Value& address, std::uint64_t size, Where where);
  // Only within the object that the pointer points to, and never in a neighbour.
  Place place_within(const Value& pointer, std::uint64_t size);

  Value value_of(const DataType& type, const char* variable = nullptr);
  // Of the variable, or the piece of it, that a register holds.
  Value value_of(const Variable& variable);
  // What to believe of a register that DWARF speaks of.
  Value refined(const Value& tracked, const Value& declared, Where where);
  // What holds on both of two paths. `closes_loop` if the second comes back from later code.
  Value joined(const Value& first, const Value& second, bool closes_loop, Where where);

  // An offset outside a struct may be in its neighbour in an array, or in a larger struct that it is cast to. It
  // is taken for the neighbour only if the function is seen to step from one such struct to another.
  void note_use(const Value& value, const DataType& as_pointer_to);
  std::size_t stepped_type_count() const { return stepped_.size(); }

  // The variable that an address in the frame lies in.
  const Variable* stack_variable(std::int64_t& offset, Where where) const;
  bool is_in_global(const Value& number) {
    return number.is(Value::Kind::number) && global_pointer(number).has_value();
  }

 private:
  std::optional<Value> global_pointer(const Value& number);
  std::optional<Value> as_pointer(const Value& value, Where where);
  Place place_at(const Value& pointer, std::uint64_t offset, std::uint64_t size);
  Place place_in_element(const Value& pointer, std::uint64_t size);
  Place strided_place(const Value& address, std::uint64_t size, Where where);
  Place indexed_array(const Value& address, std::uint64_t size, Where where);
  Place array_place(const Value& address, std::uint64_t size, Where where);

  Program& program_;
  const FunctionFacts& facts_;
  std::set<std::uint64_t> stepped_;  // Fingerprints.
};

}  // namespace sonde::types
