#pragma once

#include "daemon/sources/event_selection.hpp"
#include "daemon/sources/free_memory.hpp"
#include "daemon/sources/trace_buffer.hpp"
#include "daemon/sources/trace_clock.hpp"
#include "daemon/sources/tracing_lease.hpp"

namespace sonde {

// Which events and tracer go to which buffer, and on which clock. Making one checks the request, and creates our probes
// and our instance, switched off.
struct FtracePlan {
  FtracePlan(TracingLease& lease, const wire::Request& request, const FreeMemory& free, bool perf_takes_clock,
             const Notify& notify);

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
  std::uint64_t instance_memory = 0;            // Beside its rings.
  std::optional<std::string> displaced;         // If the top level is borrowed: what it was doing, if anything.
};

// The kernel memory of an ftrace instance with no events on.
struct InstanceCost {
  std::uint64_t kept = 0;
  std::uint64_t at_first = 0;  // Until its rings are shrunk.
};
InstanceCost instance_cost(const TraceFolder& top);

struct FtraceNeeds {
  std::size_t buffers = 0;
  std::uint64_t instance_memory = 0;
};
// Throws as making a plan would once `running`, which may be null, has ended. Disturbs no buffer.
FtraceNeeds check_ftrace(const TraceFolder& top, const wire::Request& request, const FreeMemory& free,
                         const FtracePlan* running);

}  // namespace sonde
