#pragma once

#include "daemon/sources/tracefs.hpp"

namespace sonde {

// What perf needs in order to sample sched:sched_switch.
struct SwitchTracepoint {
  std::uint64_t id = 0;
  std::vector<std::uint64_t> last_states;  // The values of prev_state with which a thread leaves for good.
};

// Throws if the kernel has none.
SwitchTracepoint find_switch_tracepoint(const TraceFolder& top);

}  // namespace sonde
