#pragma once

#include <cstdint>
#include <vector>

#include "common/wire/counters.hpp"

namespace sonde {

// This device's CPUs and PMUs, as /proc and /sys describe them.
wire::Pmus report_pmus();
// Only each PMU's name and type.
std::vector<wire::PmuFolder> list_pmus();

// QEMU's e500 board claims a PMU but lacks its instructions, so opening a counter there crashes the kernel.
bool has_false_pmu();

// Of the first CPU's data cache. 0 if the kernel does not tell, as on most ARM32 boards.
std::uint32_t cache_line_size();

// The CPUs whose PMU takes a counter and never interrupts, as with a wrong device tree or a counter that the firmware
// has locked. It takes a few milliseconds if there are none, and half a second otherwise.
std::vector<std::uint32_t> cpus_with_silent_pmu();

// Whether the counter's samples depend on that interrupt.
bool is_on_core_pmu(const wire::CounterChoice& counter);

}  // namespace sonde
