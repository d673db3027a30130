#include "daemon/sources/ftrace/trace_clock.hpp"

#include <algorithm>

#include "daemon/sources/clock.hpp"

namespace sonde {

std::string choose_trace_clock(std::string_view offered, bool perf_takes_clock) {
  if (perf_takes_clock && lists_name(offered, monotonic_trace_clock)) return std::string{monotonic_trace_clock};
  // "perf" came in Linux 3.10. "global" is the same clock behind a lock, while "local" lacks its corrections for CPUs
  // whose counters disagree (kernel/trace/trace_clock.c).
  return lists_name(offered, "perf") ? "perf" : "global";
}

ClockFollower::ClockFollower(const TraceFolder& buffer) : ring_{buffer.path("per_cpu/cpu0")} {
  // A reading during which we lose the CPU says little, so there are several.
  for (int reading = 0; reading < 8; ++reading) {
    if (measure()) continue;
    throw SetupError{"this kernel does not tell its trace clock's time in " + ring_.path("stats"),
                     "use Linux 3.2 or later"};
  }
  reset_clock_offset(offset_ns_);
}

void ClockFollower::follow() {
  if (measure()) adjust_clock_offset(offset_ns_);
}

// A reading bounds the offset on both sides. It moves only as far as it must, so a slow reading does no harm.
bool ClockFollower::measure() {
  constexpr std::int64_t rounding_ns = 500;  // It is printed to the nearest microsecond.
  const auto before_ns = monotonic_ns();
  const auto time_ns = ring_time_ns(ring_.try_read("stats").value_or(""));
  const auto after_ns = monotonic_ns();
  if (!time_ns) return false;
  offset_ns_ = std::clamp(offset_ns_, *time_ns - rounding_ns - after_ns, *time_ns + rounding_ns - before_ns);
  return true;
}

}  // namespace sonde
