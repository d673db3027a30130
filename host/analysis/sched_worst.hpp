#pragma once

#include "host/analysis/sched.hpp"
#include "host/analysis/sched_index.hpp"

namespace sonde {

struct TimedStack {
  std::uint64_t time_ns = 0;
  Timeline::ThreadIndex thread = 0;
  std::uint32_t stack = 0;  // Index into NamedStacks::stacks.
};

struct SampledStacks {
  std::vector<std::vector<TimedStack>> by_cpu;  // In time order.
  NamedStacks named;
};

// The chosen threads' worst incidents, in the order of each one's longest delay.
std::vector<ExplainedDelay> choose_worst(const Schedule& schedule, const std::vector<bool>& chosen, std::size_t count);
// Fills in the holders of the schedule's worst delays, and its profile.
void explain_worst(Schedule& schedule, const ScheduleIndex& index, SampledStacks samples);

}  // namespace sonde
