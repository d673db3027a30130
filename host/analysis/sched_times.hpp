#pragma once

#include "host/analysis/sched.hpp"
#include "host/analysis/sched_index.hpp"

namespace sonde {

// Fills in the threads, interrupts and CPUs of a schedule that has its timeline and range. `chosen` is by thread.
void add_times(Schedule& schedule, const ScheduleIndex& index, const std::vector<bool>& chosen);

}  // namespace sonde
