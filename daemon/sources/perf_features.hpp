#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <functional>

namespace sonde {

// PERF_FORMAT_LOST. A board's toolchain often has the headers of an older kernel than 6.0.
constexpr std::uint64_t perf_format_lost = 1 << 4;

// The parts of perf_event_attr that a recording can do without, each with the Linux that brought it.
struct PerfFeatures {
  bool kernel_only_chains = true;  // 3.7, exclude_callchain_user
  bool dummy_event = true;         // 3.12
  bool mmap2 = true;               // 3.16
  bool comm_exec = true;           // 3.16
  bool clock_choice = true;        // 4.1, use_clockid
  bool lost_totals = true;         // 6.0, PERF_FORMAT_LOST

  // Takes out of `attributes` what is missing, or puts the older way in its place.
  perf_event_attr fitted(perf_event_attr attributes) const;
  friend bool operator==(const PerfFeatures&, const PerfFeatures&) = default;
};

// Finds out by opening events that are switched off; `try_event` is as try_perf_event. If the kernel refuses even the
// plainest, nothing counts as missing, and the real event's failure tells why.
PerfFeatures probe_perf_features(const std::function<int(const perf_event_attr&)>& try_event);

}  // namespace sonde
