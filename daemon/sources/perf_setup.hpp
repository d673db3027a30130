#pragma once

#include "daemon/sources/perf_source.hpp"
#include "daemon/sources/record_packers.hpp"
#include "daemon/sources/switch_tracepoint.hpp"

namespace sonde {

// What follows each task record, and what a sample holds. The block names the CPU.
constexpr std::uint64_t task_sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
constexpr std::uint64_t sample_sample_type =
    PERF_SAMPLE_IP | task_sample_type | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
constexpr std::uint64_t memory_sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
constexpr std::uint64_t stack_sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

// mmap2, comm, fork and exit records of every task. They have their own rings, so that samples cannot crowd them out.
std::unique_ptr<PerfSource> open_task_records(std::size_t ring_size, bool with_data_maps, const PerfFeatures& features,
                                              const Notify& notify, const std::shared_ptr<CodeMaps>& code_maps);

struct Sampling {
  PerfFeatures features;
  std::uint32_t frequency_hz = 0;             // 0 for none.
  std::vector<wire::CounterChoice> counters;  // With none: cycles where there is a PMU, else cpu-clock.
  bool with_stacks = false;
  std::optional<SwitchTracepoint> switch_tracepoint;  // To sample threads that leave a CPU.
  std::vector<std::int32_t> pids;                     // If any, only these processes and their descendants.
  StackSettings stacks;
  std::size_t stack_slots = 0;
  std::size_t sample_ring = 0;
  std::size_t stack_ring = 0;
  std::size_t resume_ring = 0;

  // With `pids`.
  std::size_t events_a_thread() const;
};

struct Samplers {
  std::vector<std::unique_ptr<PerfSource>> sources;  // In the order in which to switch them on.
  std::vector<wire::Counter> counters;
  std::vector<std::uint64_t> periods;  // One for each counter; 0 if it has a frequency.
  bool lacks_cycle_counter = false;
};

Samplers open_samplers(Sampling sampling, const Notify& notify);

}  // namespace sonde
