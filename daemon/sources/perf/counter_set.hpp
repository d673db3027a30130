#pragma once

#include <map>

#include "daemon/sources/cpu_list.hpp"
#include "daemon/sources/perf/perf_event.hpp"

namespace sonde {

// Counters that only count, on whole CPUs or in some processes.
class CounterSet {
 public:
  struct Totals {
    std::uint64_t count = 0;
    std::uint64_t enabled_ns = 0;
    std::uint64_t running_ns = 0;
  };

  // Opens them, switched off. Throws if one that is needed cannot be.
  explicit CounterSet(const wire::CountRequest& request);

  void switch_on();
  // Opens anew what the kernel closed when a CPU went offline. Call it every 0.3 s. Never throws.
  void follow_hotplug();
  // The totals so far, and what the user has not yet been told. Never throws.
  wire::Counts read(bool last);
  std::uint64_t elapsed_ns() const;

 private:
  struct Event {
    std::uint32_t counter = 0;
    std::int32_t tid = any_thread;
    std::int32_t cpu = any_cpu;
    File file;
    File clock{};      // Counts a thread's time on that CPU.
    Totals earlier{};  // Of the events that it replaced.

    Totals totals() const;
  };

  void open_all(const wire::CountRequest& request, const std::vector<std::int32_t>& threads);
  void open_one(const wire::CounterChoice& counter, std::uint32_t index, const std::vector<std::int32_t>& threads,
                const perf_event_attr& attributes);
  std::vector<std::int32_t> cpus_for(const wire::CounterChoice& counter, bool follows_threads) const;
  void reopen(std::int32_t cpu);
  const File* leader_for(std::int32_t tid, std::int32_t cpu) const;

  std::vector<wire::CounterChoice> counters_;
  std::vector<std::uint32_t> known_cpus_;
  std::map<std::int32_t, OnlineSpell> spells_;  // Of the CPUs that are watched whole.
  std::vector<Event> events_;                   // By counter, then by thread and CPU.
  std::size_t group_start_ = 0;                 // The events of the latest group's leader.
  std::size_t group_end_ = 0;
  std::vector<std::string> notices_;
  std::int64_t start_ns_ = 0;  // Not by now_ns(), which a new recording may shift.
};

}  // namespace sonde
