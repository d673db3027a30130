#pragma once

#include "daemon/sources/description.hpp"
#include "daemon/sources/tracefs.hpp"

// Events, perf's records and our own stamps must be on one clock, whatever the kernel offers.
namespace sonde {

// "mono" if both ftrace and perf can use CLOCK_MONOTONIC. Otherwise ftrace's name for perf's own clock, the
// scheduler's. `offered` is the text of trace_clock.
std::string choose_trace_clock(std::string_view offered, bool perf_takes_clock);

// Keeps now_ns() on the clock of an ftrace buffer. No system call reads the scheduler's clock, but a ring's statistics
// show it.
class ClockFollower {
 public:
  // The buffer has its clock set. Throws if it does not tell the time.
  explicit ClockFollower(const TraceFolder& buffer);

  // The two clocks drift apart, and may treat a suspend differently.
  void follow();

 private:
  bool measure();

  TraceFolder ring_;
  std::int64_t offset_ns_ = 0;
};

}  // namespace sonde
