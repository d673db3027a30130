#pragma once

#include "host/analysis/profile.hpp"
#include "host/pass/sample_filter.hpp"
#include "host/pass/stacks.hpp"

namespace sonde {

struct ProfileOptions {
  StackOptions stacks;
  SampleFilter filter;
  std::uint64_t timeline_limit = 0;  // The most events and samples in Profile::timeline. With 0 there is none.
};

// Without a timeline, its memory grows with the distinct stacks, and not with the samples.
Profile build_profile(Input& input, const ProfileOptions& options);

}  // namespace sonde
