#include "host/analysis/sched.hpp"

#include "host/analysis/sched_times.hpp"
#include "host/analysis/sched_worst.hpp"
#include "host/pass/timeline/timeline_builder.hpp"

namespace sonde {
namespace {

// Which delays are the worst is known only at the end, so every sample's stack is kept, as a number.
SampledStacks read_schedule(Input& input, const ScheduleOptions& options, Schedule& schedule) {
  Machine machine;
  TimelineBuilder builder{input, machine};
  StackCollector collector{options.stacks, machine, input};
  SampledStacks samples;
  while (const Record* record = input.next()) {
    machine.apply(*record);
    builder.observe(*record);
    schedule.profile.recording.add(*record);
    const auto* sample = std::get_if<Sample>(&record->body);
    if (sample == nullptr || sample->leaves_cpu || !sample->tracepoint.empty()) continue;
    const Task task = machine.task_of(*record);
    if (!task.tid || !record->cpu || *record->cpu >= Timeline::most_cpus) continue;
    schedule.has_stacks = true;
    if (options.worst == 0) continue;
    if (*record->cpu >= samples.by_cpu.size()) samples.by_cpu.resize(std::size_t{*record->cpu} + 1);
    samples.by_cpu[*record->cpu].push_back(
        {record->time_ns, builder.thread(*task.tid), collector.add(*sample, task.pid)});
  }
  schedule.timeline = builder.finish();
  for (auto& list : samples.by_cpu) std::ranges::stable_sort(list, {}, &TimedStack::time_ns);
  samples.named = collector.name_all();
  return samples;
}

// Samples may begin before the events do, and end after them.
void settle_range(Schedule& schedule, const SampleFilter& filter) {
  const Timeline& timeline = schedule.timeline;
  auto last_ns = timeline.slices.empty() ? timeline.last_ns : 0;
  for (const auto& slice : timeline.slices) last_ns = std::max(last_ns, slice.to_ns);
  const auto first_ns =
      timeline.slices.empty() || !timeline.gaps.empty() ? timeline.first_ns : timeline.slices[0].from_ns;
  auto earliest_ns = first_ns;
  if (!timeline.delays.empty()) earliest_ns = std::min(earliest_ns, timeline.delays[0].from_ns);
  if (!timeline.interrupts.empty()) earliest_ns = std::min(earliest_ns, timeline.interrupts[0].from_ns);
  schedule.from_ns = std::max(filter.from_ns, earliest_ns);
  schedule.to_ns = std::min(filter.to_ns, last_ns);
}

std::vector<bool> chosen_threads(const Timeline& timeline, const SampleFilter& filter) {
  std::vector<bool> chosen;
  for (const auto& thread : timeline.threads) {
    const bool has_id = !filter.pid || thread.pid == filter.pid || thread.tid == filter.pid;
    chosen.push_back(thread.tid != 0 && has_id && (!filter.comm || thread.name == filter.comm));
  }
  return chosen;
}

}  // namespace

Schedule build_schedule(Input& input, const ScheduleOptions& options) {
  Schedule schedule;
  auto samples = read_schedule(input, options, schedule);
  settle_range(schedule, options.filter);
  if (schedule.from_ns > schedule.to_ns) return schedule;
  const ScheduleIndex index{schedule.timeline};
  const auto chosen = chosen_threads(schedule.timeline, options.filter);
  schedule.has_wake_ups = std::ranges::any_of(schedule.timeline.delays, &Timeline::Delay::is_wake_up);
  add_times(schedule, index, chosen);
  schedule.worst = choose_worst(schedule, chosen, options.worst);
  explain_worst(schedule, index, std::move(samples));
  return schedule;
}

}  // namespace sonde
