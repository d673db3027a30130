#include "daemon/sources/perf_features.hpp"

#include <array>
#include <cstdint>
#include <ctime>

namespace sonde {
namespace {

constexpr std::array every_feature{
    &PerfFeatures::kernel_only_chains, &PerfFeatures::dummy_event,  &PerfFeatures::mmap2,
    &PerfFeatures::comm_exec,          &PerfFeatures::clock_choice, &PerfFeatures::lost_totals};

perf_event_attr with_every_feature() {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.disabled = 1;
  attributes.exclude_callchain_user = 1;
  attributes.mmap2 = 1;
  attributes.comm_exec = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.read_format = perf_format_lost;
  return attributes;
}

}  // namespace

perf_event_attr PerfFeatures::fitted(perf_event_attr attributes) const {
  // The kernel would add user frames that it has guessed, so the chain goes. Stack copies came with this flag.
  if (!kernel_only_chains && (attributes.sample_type & PERF_SAMPLE_STACK_USER) == 0) {
    attributes.exclude_callchain_user = 0;
    attributes.sample_type &= ~std::uint64_t{PERF_SAMPLE_CALLCHAIN};
  }
  if (!dummy_event && attributes.type == PERF_TYPE_SOFTWARE && attributes.config == PERF_COUNT_SW_DUMMY) {
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;  // With no period, it starts no timer.
  }
  if (!mmap2) attributes.mmap2 = 0;
  if (!comm_exec) attributes.comm_exec = 0;
  if (!clock_choice) {
    attributes.use_clockid = 0;
    attributes.clockid = 0;  // It lies past the end of an older structure, where anything but 0 gives E2BIG.
  }
  if (!lost_totals) attributes.read_format &= ~perf_format_lost;
  return attributes;
}

// A refusal does not say what was refused (perf_copy_attr), and vendors backport, so each is tried alone.
PerfFeatures probe_perf_features(const std::function<int(const perf_event_attr&)>& try_event) {
  const auto works = [&](const PerfFeatures& features) {
    return try_event(features.fitted(with_every_feature())) == 0;
  };
  PerfFeatures found;
  PerfFeatures none;
  for (const auto feature : every_feature) none.*feature = false;
  if (works(found) || !works(none)) return found;
  for (const auto feature : every_feature) {
    auto alone = none;
    alone.*feature = true;
    found.*feature = works(alone);
  }
  return found;
}

}  // namespace sonde
