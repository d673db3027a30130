#pragma once

#include <functional>

#include "host/code/isa/effects.hpp"

namespace sonde::types {

// A function's basic blocks. Each comes after those that lead to it, except along the edges that close loops.
struct FlowGraph {
  struct Edge {
    std::size_t from = 0;
    bool is_taken = false;  // By the last instruction's jump, and not by running past it.
  };
  struct Block {
    std::size_t first = 0;  // Items.
    std::size_t end = 0;
    std::vector<Edge> entries;
    bool is_orphan = false;  // No branch is known to lead here, so a computed jump or an exception does.
    bool ends_in_computed_jump = false;
  };

  // `returns` tells whether the call at an item does.
  FlowGraph(const std::vector<isa::Item>& items, const std::function<bool(std::size_t)>& returns);

  std::vector<Block> blocks;  // The entry is first. Data, and padding that never runs, are in none.
};

}  // namespace sonde::types
