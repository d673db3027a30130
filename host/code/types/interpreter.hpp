#pragma once

#include "host/code/types/resolver.hpp"

namespace sonde::types {

// Runs single instructions on what is known of registers and the stack. It is the same for every ISA.
class Interpreter {
 public:
  Interpreter(Program& program, const isa::Listing& listing, const FunctionFacts& facts, Resolver& resolver)
      : program_{program}, listing_{listing}, facts_{facts}, resolver_{resolver} {}

  // For an item that nothing is known to lead to.
  State state_at_entry() const;
  State blank_state(std::size_t item) const;

  // Adds what DWARF says before that item. The other two expect it.
  void learn(std::size_t item, State& state);
  // As if its condition held.
  void run(std::size_t item, State& state);
  // The member that one of the item's loads or stores touches, if `size` bytes are taken from its address.
  TypedPlace place_of(const isa::Sum& address, std::uint64_t size, Resolver::Where where);

  TrackedValue evaluate(const isa::Sum& sum, const State& state);

 private:
  TrackedValue evaluate(const isa::Sum& sum, const TrackedValue& base, const TrackedValue& index);
  TrackedValue loaded(const isa::Effect& load, Resolver::Where where);
  TrackedValue literal_at(std::uint64_t address, std::size_t size);
  TrackedValue result_of(const isa::Effect& effect, Resolver::Where where);
  void note_store(const isa::Effect& store, Resolver::Where where, std::vector<State::Slot>& slots);
  void call(std::size_t item, State& state);

  Program& program_;
  const isa::Listing& listing_;
  const FunctionFacts& facts_;
  Resolver& resolver_;
};

// Whether a load from there gives the stack protector's secret.
bool is_guard(const TrackedValue& address, Program& program);

}  // namespace sonde::types
