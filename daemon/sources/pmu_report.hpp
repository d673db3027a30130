#pragma once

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

}  // namespace sonde
