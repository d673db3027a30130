#pragma once

#include "daemon/sources/event_selection.hpp"
#include "daemon/sources/trace_buffer.hpp"
#include "daemon/sources/trace_clock.hpp"
#include "daemon/sources/tracing_lease.hpp"

namespace sonde {

// Which events and tracer go to which buffer, and on which clock. Making one checks the request, and creates our probes
// and our instance, switched off.
struct FtracePlan {
  FtracePlan(TracingLease& lease, const wire::Request& request, bool perf_takes_clock, const Notify& notify);

  // The folders of the formats that the buffers' pages can need.
  std::vector<ChosenEvent> formats() const;
  // The text that describes those pages.
  std::string header_page() const {
    return (buffers.empty() ? top : buffers.front().folder).read("events/header_page");
  }

  TraceFolder top;
  std::string clock;
  std::vector<ChosenEvent> events;
  std::vector<TraceBuffer> buffers;
  std::optional<ClockFollower> clock_follower;  // Unless the clock is "mono". It needs draining.
};

}  // namespace sonde
