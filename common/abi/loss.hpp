#pragma once

#include <cstdint>

namespace sonde {

// The numbers are part of the recording format.
enum class LossSource : std::uint8_t {
  events = 1,   // ftrace events
  samples = 2,  // perf samples
  tasks = 3,    // mmap, comm, fork and exit records
  records = 4,  // perf records of any kind, where they share a ring
  frames = 5,   // frames of a recording
  stacks = 6,   // stack copies of samples that were kept
  resumes = 7,  // switch records, which tell when a thread ran again
};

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
