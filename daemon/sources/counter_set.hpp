#pragma once

#include "daemon/sources/perf_event.hpp"

namespace sonde {

// Counters that only count, on whole CPUs or in some processes.
class CounterSet {
 public:
  // Opens them, switched off. Throws if one that is needed cannot be.
  explicit CounterSet(const wire::CountRequest& request);

  void switch_on();
  // The totals so far, and what the user has not yet been told. Never throws.
  wire::Counts read(bool last);
  std::uint64_t elapsed_ns() const;

 private:
  struct Event {
    std::uint32_t counter = 0;
    std::int32_t tid = any_thread;
    std::int32_t cpu = any_cpu;
    File file;
    File clock{};  // Counts a thread's time on that CPU.
  };

  void open_all(const wire::CountRequest& request, const std::vector<std::int32_t>& threads);
  void open_one(const wire::CounterChoice& counter, std::uint32_t index, const std::vector<std::int32_t>& threads,
                const perf_event_attr& attributes);
  std::vector<std::int32_t> cpus_for(const wire::CounterChoice& counter, bool follows_threads) const;
  const File* leader_for(std::int32_t tid, std::int32_t cpu) const;

  std::optional<std::string> online_;  // The kernel's list of CPUs.
  std::vector<Event> events_;          // By counter, then by thread and CPU.
  std::size_t group_start_ = 0;        // The events of the latest group's leader.
  std::size_t group_end_ = 0;
  std::vector<std::string> notices_;
  std::int64_t start_ns_ = 0;  // Not by now_ns(), which a new recording may shift.
};

}  // namespace sonde
