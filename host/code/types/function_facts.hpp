#pragma once

#include <span>

#include "host/code/isa/effects.hpp"
#include "host/code/symbols/dwarf_entries.hpp"
#include "host/code/types/program.hpp"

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

struct Variable {
  Location location;
  const DataType* type = nullptr;  // Of the whole variable.
  const char* name = nullptr;
  bool is_parameter = false;
};

// What DWARF says about each item of one function's listing.
class FunctionFacts {
 public:
  static constexpr std::size_t most_facts = 1 << 22;  // One variable at one instruction is one.

  struct Fact {
    std::uint32_t variable = 0;
    bool is_in_scope = false;
  };
  struct Call {
    const DataType* result = nullptr;
    bool returns = true;
  };

  FunctionFacts(Program& program, const isa::Listing& listing);

  bool is_described() const { return is_described_; }
  // Before the item runs. The most telling come last: those in scope, and among them those of the larger struct.
  std::span<const Fact> at(std::size_t item) const { return facts_[item]; }
  const Variable& operator[](Fact fact) const { return variables_[fact.variable]; }
  // The function's own variables that have one place in memory. at() leaves them out.
  std::span<const Fact> throughout() const { return throughout_; }
  Call call_at(std::size_t item) const;

 private:
  using Stretch = std::pair<std::size_t, std::size_t>;  // Of items.
  using Scope = std::vector<Stretch>;

  void read_function(Dwarf_Die& function);
  void add_variable(Dwarf_Die& die, Dwarf_Die& function, const Scope& scope, bool is_outermost);
  void add_call_site(Dwarf_Die& die);
  void add_facts(Stretch stretch, const Scope& scope);
  Stretch whole_blocks(Stretch stretch) const;
  Scope scope_of(Dwarf_Die& die) const;
  std::size_t item_from(std::uint64_t address) const;
  Call call_of(Dwarf_Die& callee) const;
  void order_facts();

  Program& program_;
  const std::vector<isa::Item>& items_;
  bool is_described_ = false;
  std::vector<bool> is_entered_;  // By a branch, so that the item before it need not have run.
  std::vector<std::size_t> block_starts_;
  std::vector<Variable> variables_;
  std::vector<std::vector<Fact>> facts_;
  std::size_t fact_count_ = 0;
  std::vector<Fact> throughout_;
  std::unordered_map<std::uint64_t, Dwarf_Die> callees_;  // By return address.
};

}  // namespace sonde::types
