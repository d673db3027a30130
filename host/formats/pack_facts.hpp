#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sonde {

// What `sonde pack` kept of a recording, and what a timeline needs to know of the rest.
struct PackFacts {
  struct Thread {
    enum class Status : std::uint8_t { running, preempted, woken, asleep };
    std::int32_t tid = 0;  // 0 for an idle CPU.
    std::string name;
    std::int32_t priority = 0;
    Status status = Status::running;
    std::uint32_t cpu = 0;    // That it runs on or waits for.
    std::string sleep_state;  // As the kernel prints it.
  };
  struct CpuLevel {
    std::uint32_t cpu = 0;
    bool is_frequency = false;  // Otherwise an idle state.
    std::int64_t value = 0;
  };

  bool is_cut_down() const { return from_ns || to_ns || !ids.empty(); }

  std::optional<std::uint64_t> from_ns;  // Both are included.
  std::optional<std::uint64_t> to_ns;
  std::vector<std::int32_t> ids;     // Only the threads that have each of these as their own ID or their process's.
  std::uint64_t last_switch_ns = 0;  // Up to then, a wait that was kept and has no end is known to have lasted.

  // The rest is only for one that is cut down. These are known before the first record that they bear on,
  std::vector<Thread> threads_at_start;
  std::vector<CpuLevel> levels_at_start;
  std::optional<std::uint64_t> first_switch_ns;  // The original's first sched_switch, or `from_ns` if later.
  // and these at the end.
  std::optional<std::uint64_t> last_event_ns;  // The original's, or `to_ns` if earlier.
  bool has_wake_ups = false;
  bool is_filtered = false;               // The original was recorded for some threads only.
  std::vector<std::int32_t> partly_seen;  // The threads that it lacks some switches of.
};

}  // namespace sonde
