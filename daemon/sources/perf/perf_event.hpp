#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <functional>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/wire/counters.hpp"
#include "daemon/sources/source.hpp"

// Opening single perf events.
namespace sonde {

// perf_event_open failed.
struct PerfError : SetupError {
  explicit PerfError(int error_number);
  int number;
};

constexpr std::int32_t any_thread = -1;
constexpr std::int32_t any_cpu = -1;

// Empty if the thread has exited. `leader` is that of its group, or null. Throws PerfError.
File open_perf_event(const perf_event_attr& attributes, std::int32_t tid, std::int32_t cpu, const File* leader);
// Opens an event for a whole CPU, and closes it. Returns 0 or the errno.
int try_perf_event(const perf_event_attr& attributes);

// What to count, and in which modes.
perf_event_attr attributes_of(const wire::CounterChoice& counter);
// Calls `open` with the counter's precision or, if it asks for the highest, with each in turn until one is taken.
// Turns the kernel's refusal into an error that names the counter.
void open_counter(const wire::CounterChoice& counter, perf_event_attr attributes,
                  const std::function<void(const perf_event_attr&)>& open);

// Throws if a group cannot be on its PMU at once. It would count nothing.
void check_groups(const std::vector<wire::CounterChoice>& counters);

// Of the kernel's memory, with its file and its share of a thread's context.
constexpr std::uint64_t perf_event_memory = 2048;

// Calls `attach` with the threads of these processes and their descendants; again, if one was born meanwhile. Throws if
// the device cannot spare `events_a_thread` for each.
void attach_to_family(const std::vector<std::int32_t>& pids, std::size_t events_a_thread, const Notify& notify,
                      const std::function<void(const std::vector<std::int32_t>&)>& attach);

// PERF_FORMAT_LOST. A board's toolchain often has the headers of an older kernel than 6.0.
constexpr std::uint64_t perf_format_lost = 1 << 4;

// The parts of perf_event_attr that a recording can do without, each with the Linux that brought it.
struct PerfFeatures {
  bool kernel_only_chains = true;  // 3.7, exclude_callchain_user
  bool dummy_event = true;         // 3.12
  bool mmap2 = true;               // 3.16
  bool comm_exec = true;           // 3.16
  bool clock_choice = true;        // 4.1, use_clockid
  bool lost_totals = true;         // 6.0, PERF_FORMAT_LOST

  // Takes out of `attributes` what is missing, or puts the older way in its place.
  perf_event_attr fitted(perf_event_attr attributes) const;
  friend bool operator==(const PerfFeatures&, const PerfFeatures&) = default;
};

// Finds out by opening events that are switched off; `try_event` is as try_perf_event. If the kernel refuses even the
// plainest, nothing counts as missing, and the real event's failure tells why.
PerfFeatures probe_perf_features(const std::function<int(const perf_event_attr&)>& try_event);
// Of the running kernel. Once that has accepted an event, it is not asked again. For the main thread.
PerfFeatures kernel_perf_features();

}  // namespace sonde
