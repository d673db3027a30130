#pragma once

#include "daemon/sources/perf/event_rings.hpp"
#include "daemon/sources/perf/record_packers.hpp"
#include "daemon/sources/tracefs.hpp"

namespace sonde {

// What follows each task record, and what a sample holds. The block names the CPU.
constexpr std::uint64_t task_sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
constexpr std::uint64_t sample_sample_type =
    PERF_SAMPLE_IP | task_sample_type | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
constexpr std::uint64_t memory_sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
constexpr std::uint64_t stack_sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

// What perf needs in order to sample sched:sched_switch.
struct SwitchTracepoint {
  std::uint64_t id = 0;
  std::vector<std::uint64_t> last_states;  // The values of prev_state with which a thread leaves for good.
};

// Throws if the kernel has none.
SwitchTracepoint find_switch_tracepoint(const TraceFolder& top);

struct Sampling {
  PerfFeatures features;
  std::uint32_t frequency_hz = 0;             // 0 for none.
  std::vector<wire::CounterChoice> counters;  // With none: cycles where there is a PMU, else cpu-clock.
  bool with_stacks = false;
  std::optional<SwitchTracepoint> switch_tracepoint;  // To sample threads that leave a CPU.
  std::vector<std::int32_t> pids;                     // If any, only these processes and their descendants.
  std::vector<std::int32_t> own_threads;
  StackSettings stacks;
  std::size_t stack_slots = 0;
  std::size_t sample_ring = 0;
  std::size_t stack_ring = 0;
  std::size_t task_ring = 0;  // And the ring of switch records.

  std::size_t sampled_counters() const { return frequency_hz == 0 ? 0 : std::max<std::size_t>(counters.size(), 1); }
  std::size_t plain_counters() const { return with_stacks ? 0 : sampled_counters(); }
  std::size_t stack_counters() const { return sampled_counters() - plain_counters() + task_rings() - 1; }
  // Off-CPU samples bring one of switch records.
  std::size_t task_rings() const { return switch_tracepoint ? 2 : 1; }
  // Those of a CPU that get a part of the budget each. The task rings share one.
  std::size_t rings() const { return plain_counters() + stack_counters() + 1; }
  // Sets the sizes above.
  Footprint fit(const Allowance& allowance);
  // On all CPUs together.
  std::size_t events_a_thread() const;
};

struct Samplers {
  std::vector<std::unique_ptr<EventRings>> rings;  // In the order in which to switch them on.
  std::vector<wire::Counter> counters;
  std::vector<std::uint64_t> periods;  // One for each counter; 0 if it has a frequency.
  bool lacks_cycle_counter = false;
};

Samplers open_samplers(Sampling sampling, const Notify& notify);
// mmap2, comm, fork and exit records of every task. They have their own rings, so that samples cannot crowd them out.
std::unique_ptr<EventRings> open_task_records(const Sampling& sampling, const Notify& notify);

}  // namespace sonde
