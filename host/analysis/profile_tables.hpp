#pragma once

#include "host/analysis/profile.hpp"

namespace sonde {

// The samples of one counter that share their threads and their stack.
struct StackTally {
  std::uint32_t counter = 0;  // Index into Profile::counters.
  std::uint32_t threads = 0;
  std::uint32_t stack = 0;  // Index into NamedStacks::stacks.
  Weight weight;
  std::uint64_t waits_into_losses = 0;
  std::uint64_t waits_at_end = 0;
  std::vector<SampleTime> moments{};
};

// Fills in a profile that has its threads and the names of its counters, and drops the counters that stay empty.
// With `symbol`, only stacks that pass through such a function count.
void fill_tables(Profile& profile, const NamedStacks& named, const std::vector<StackTally>& tallies,
                 const std::optional<std::string>& symbol);

}  // namespace sonde
