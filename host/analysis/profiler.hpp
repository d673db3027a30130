#pragma once

#include "host/analysis/profile.hpp"
#include "host/analysis/stack_collector.hpp"

namespace sonde {

// Which samples count. What is not set chooses all.
struct SampleFilter {
  std::optional<std::int32_t> pid;  // A process, or one thread.
  std::optional<std::string> comm;  // A thread's name at the time of the sample.
  std::optional<std::uint32_t> cpu;
  std::optional<std::string> counter;
  std::optional<std::string> symbol;  // A function anywhere in the stack.
  // Both are included. Of a wait off the CPU, the part between them counts.
  std::uint64_t from_ns = 0;
  std::uint64_t to_ns = UINT64_MAX;

  // By all but `symbol`. A wait that begins before `from_ns` may reach past it, and is chosen.
  bool chooses(const Record& record, const Sample& sample, const Task& task, const Device& device) const;
};

struct ProfileOptions {
  StackOptions stacks;
  SampleFilter filter;
  std::uint64_t timeline_limit = 0;  // The most events and samples in Profile::timeline. With 0 there is none.
};

// Without a timeline, its memory grows with the distinct stacks, and not with the samples.
Profile build_profile(Input& input, const ProfileOptions& options);

}  // namespace sonde
