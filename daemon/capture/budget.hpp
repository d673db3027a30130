#pragma once

#include <cstdint>

#include "common/wire/control.hpp"
#include "daemon/sources/free_memory.hpp"
#include "daemon/sources/record_packers.hpp"

namespace sonde {

// How --memory is shared between the kernel's rings and our own queues. With all else that a recording takes, they stay
// within half of what is free, both of all memory and of that which the kernel can use.
struct Budget {
  static constexpr std::uint64_t smallest = 1 << 20;
  static constexpr std::uint64_t largest = 1 << 30;
  // An eighth of the device's memory, from 4 to 64 MiB.
  static std::uint64_t default_for_this_device();

  struct Needs {
    std::size_t cpus = 0;
    std::size_t trace_buffers = 0;
    std::size_t plain_counters = 0;  // Without stacks.
    std::size_t page_size = 0;
    std::uint64_t ring_size = 0;  // 0 leaves the choice to us.
    std::size_t stack_counters = 0;
    StackSettings stacks{};
    bool resumes = false;
    bool for_a_link = false;
    std::uint64_t other_kernel_memory = 0;  // ftrace instances, and perf events that follow threads.
  };
  // Throws if the rings do not fit.
  Budget(std::uint64_t allowed, const Needs& needs, const FreeMemory& free = {UINT64_MAX, UINT64_MAX});

  // Each per CPU.
  std::size_t trace_ring = 0;
  std::size_t sample_ring = 0;
  std::size_t stack_ring = 0;
  std::size_t task_ring = 0;    // And the ring of switch records.
  std::size_t stack_slots = 0;  // Threads whose stacks a counter remembers.

  std::size_t block_size = 0;
  std::size_t blocks = 0;
  std::size_t spool = 0;
  std::size_t window = 0;       // For frames that were sent and are not yet acknowledged.
  std::size_t least_batch = 0;  // Less than this is not worth a round of its own.

  std::uint64_t kernel_memory = 0;  // All that is taken at the start,
  std::uint64_t all_memory = 0;     // and the most that ever is.
  bool is_shrunk = false;           // For want of free memory.
};

}  // namespace sonde
