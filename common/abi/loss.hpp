#pragma once

#include "common/abi/stream.hpp"

namespace sonde {

// The numbers are part of the recording format.
enum class LossCause : std::uint8_t {
  ring_full = 1,        // The kernel's ring overflowed.
  nested_writers = 2,   // Interrupts lapped the ring while an event was being written.
  throttled = 3,        // The kernel paused a counter that fired too often.
  driver = 4,           // The PMU driver dropped samples.
  spool_full = 5,       // sonded's memory budget was spent: the link or the host was too slow.
  damage = 6,           // The file is damaged.
  size_limit = 7,       // The file had reached --max-size.
  cpu_hotplug = 8,      // The CPU came online and was not yet being sampled.
  no_ring = 9,          // The kernel had no memory for this CPU's ring.
  silent_counter = 10,  // The counter ran, but its interrupt never came.
};

}  // namespace sonde
