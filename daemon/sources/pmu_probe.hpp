#pragma once

#include <cstdint>
#include <vector>

#include "common/wire/counters.hpp"

namespace sonde {

// The CPUs whose PMU takes a counter and never interrupts, as with a wrong device tree or a counter that the firmware
// has locked. It takes a few milliseconds if there are none, and half a second otherwise.
std::vector<std::uint32_t> cpus_with_silent_pmu();

// Whether the counter's samples depend on that interrupt.
bool is_on_core_pmu(const wire::CounterChoice& counter);

}  // namespace sonde
