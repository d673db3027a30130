#pragma once

#include <linux/perf_event.h>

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

}  // namespace sonde
