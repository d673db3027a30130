#pragma once

#include "host/code/types/flow_graph.hpp"
#include "host/code/types/interpreter.hpp"

namespace sonde::types {

// Carries what is known forward over a function's control-flow graph, until nothing changes.
class Tracker {
 public:
  // In a function with more, each block starts from DWARF alone.
  static constexpr std::size_t most_blocks = 16384;

  using Visit = std::function<void(std::size_t item, const State& before)>;

  Tracker(const isa::Listing& listing, const FlowGraph& graph, Interpreter& interpreter, Resolver& resolver)
      : listing_{listing}, graph_{graph}, interpreter_{interpreter}, resolver_{resolver} {}

  // Calls `visit` once for each item that can run.
  void run(const Visit& visit);

 private:
  struct Exits {
    State taken;
    std::optional<State> skipped;  // If the last instruction has a condition.
  };
  struct Progress {
    std::optional<State> entry;
    std::optional<Exits> exits;
    std::size_t changes = 0;
    std::size_t entered_at = 0;  // By `clock_`.
    std::size_t left_at = 0;
  };

  void solve();
  bool update(std::size_t block);
  std::optional<State> entry_of(std::size_t block);
  std::optional<State> state_for_orphan(std::size_t block);
  void join_computed_jumps();
  Exits run_block(const FlowGraph::Block& block, State state, const Visit* visit);
  void join(State& into, const State& other, bool closes_loop, std::size_t item);

  const isa::Listing& listing_;
  const FlowGraph& graph_;
  Interpreter& interpreter_;
  Resolver& resolver_;
  std::vector<Progress> progress_;
  std::optional<State> after_computed_jump_;
  std::size_t jumps_joined_at_ = 0;
  std::size_t clock_ = 0;
};

}  // namespace sonde::types
