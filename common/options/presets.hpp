#pragma once

#include <string_view>

#include "common/wire/control.hpp"

namespace sonde {

// Adds a preset's events and sampling to the request. Throws UsageError for an unknown name.
void add_preset(std::string_view name, wire::Request& request);
// Switches and wake-ups: the least that `sonde sched` needs to tell a thread's latency.
void add_scheduler_events(wire::Request& request);

}  // namespace sonde
