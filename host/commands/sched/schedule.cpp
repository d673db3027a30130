#include "host/commands/sched/schedule.hpp"

namespace sonde {
namespace {

// Samples may begin before the events do, and end after them.
void settle_range(Schedule& schedule, const SampleFilter& filter, const std::optional<PackFacts>& packed) {
  const Timeline& timeline = schedule.timeline;
  auto last_ns = timeline.slices.empty() ? timeline.last_ns : 0;
  for (const auto& slice : timeline.slices) last_ns = std::max(last_ns, slice.to_ns);
  const auto first_ns =
      timeline.slices.empty() || !timeline.gaps.empty() ? timeline.first_ns : timeline.slices[0].from_ns;
  auto earliest_ns = first_ns;
  if (!timeline.delays.empty()) earliest_ns = std::min(earliest_ns, timeline.delays[0].from_ns);
  if (!timeline.interrupts.empty()) earliest_ns = std::min(earliest_ns, timeline.interrupts[0].from_ns);
  if (packed && packed->first_switch_ns) {
    earliest_ns = std::min(earliest_ns, *packed->first_switch_ns);
    last_ns = std::max(last_ns, packed->last_event_ns.value_or(0));
  }
  schedule.from_ns = std::max(filter.from_ns, earliest_ns);
  schedule.to_ns = std::min(filter.to_ns, last_ns);
}

// A process has its leader's name. The timeline knows a leader that ran, and the machine one that is still there.
std::vector<std::string_view> process_names(const Timeline& timeline, const Machine& machine) {
  std::map<std::int32_t, std::string_view> leaders;  // The first life of each ID, until the walk comes to a later one.
  for (const auto& thread : timeline.threads) {
    if (thread.pid == thread.tid) leaders.emplace(thread.tid, thread.name);
  }
  std::vector<std::string_view> names;
  for (const auto& thread : timeline.threads) {
    if (thread.pid == thread.tid) leaders[thread.tid] = thread.name;
    const auto leader = thread.pid ? leaders.find(*thread.pid) : leaders.end();
    names.push_back(leader != leaders.end() ? leader->second
                                            : machine.task_of(thread.pid, thread.pid).comm.value_or(thread.name));
  }
  return names;
}

std::vector<bool> chosen_threads(const Timeline& timeline, const Machine& machine, const SampleFilter& filter) {
  const auto processes = process_names(timeline, machine);
  std::vector<bool> chosen;
  for (const auto& thread : timeline.threads) {
    const bool has_id = !filter.pid || thread.pid == filter.pid || thread.tid == filter.pid;
    const bool has_name =
        !filter.comm || comm_matches(*filter.comm, thread.name) || comm_matches(*filter.comm, processes[chosen.size()]);
    chosen.push_back(thread.tid != 0 && has_id && has_name);
  }
  return chosen;
}

}  // namespace

ScheduleBuilder::ScheduleBuilder(Pass& pass, SampleFilter filter, std::size_t worst)
    : pass_{pass}, filter_{std::move(filter)}, worst_{worst}, timeline_{pass.input(), pass.machine()} {
  pass.attach(timeline_);
  pass.attach(*this);
}

void ScheduleBuilder::on_sample(const Record& record, const Sample& sample) {
  if (sample.leaves_cpu || !sample.tracepoint.empty()) return;
  const auto tid = pass_.task().tid;
  if (!tid || !record.cpu || *record.cpu >= Timeline::most_cpus) return;
  has_stacks_ = true;
  if (worst_ == 0) return;
  if (*record.cpu >= stacks_.size()) stacks_.resize(std::size_t{*record.cpu} + 1);
  stacks_[*record.cpu].push_back({record.time_ns, timeline_.thread(*tid), pass_.stack_number()});
}

Schedule ScheduleBuilder::finish() {
  Schedule schedule;
  schedule.timeline = timeline_.finish();
  schedule.profile.recording = pass_.summary();
  schedule.has_stacks = has_stacks_;
  settle_range(schedule, filter_, pass_.input().status().packed);
  if (schedule.from_ns > schedule.to_ns) return schedule;

  const ScheduleIndex index{schedule.timeline};
  const auto chosen = chosen_threads(schedule.timeline, pass_.machine(), filter_);
  add_times(schedule, index, chosen);
  schedule.worst = choose_worst(schedule, chosen, worst_);
  stacks_.resize(index.cpus.size());
  for (auto& list : stacks_) std::ranges::stable_sort(list, {}, &TimedStack::time_ns);
  explain_worst(schedule, index, stacks_, pass_.named_stacks());
  return schedule;
}

Schedule build_schedule(Input& input, const ScheduleOptions& options) {
  Pass pass{input, options.stacks};
  ScheduleBuilder builder{pass, options.filter, options.worst};
  pass.run();
  return builder.finish();
}

ScheduleIndex::ScheduleIndex(const Timeline& timeline) : gaps{timeline.gaps}, cpus(timeline.cpus) {
  for (std::uint32_t row = 0; row < timeline.slices.size(); ++row) {
    cpus[timeline.slices[row].cpu].slices.push_back(row);
  }
  nest_interrupts(timeline);
}

void ScheduleIndex::nest_interrupts(const Timeline& timeline) {
  for (std::uint32_t row = 0; row < timeline.interrupts.size(); ++row) {
    const auto& interrupt = timeline.interrupts[row];
    auto& rows = cpus[interrupt.cpu].interrupts;
    auto outer = rows.empty() ? std::nullopt : std::optional{rows.back()};
    while (outer && timeline.interrupts[*outer].to_ns <= interrupt.from_ns) outer = interrupted[*outer];
    interrupted.push_back(outer);
    rows.push_back(row);
  }
}

}  // namespace sonde
