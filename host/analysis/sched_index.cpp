#include "host/analysis/sched_index.hpp"

namespace sonde {

ScheduleIndex::ScheduleIndex(const Timeline& timeline, bool by_sonded) : gaps{timeline.gaps}, cpus(timeline.cpus) {
  for (std::uint32_t row = 0; row < timeline.slices.size(); ++row) {
    const auto& slice = timeline.slices[row];
    Cpu& cpu = cpus[slice.cpu];
    if (cpu.slices.empty() || timeline.slices[cpu.slices.back()].end_state == 0) cpu.busy_since_ns = slice.from_ns;
    if (slice.thread == 0) cpu.busy_since_ns = slice.to_ns;
    cpu.slices.push_back(row);
  }
  nest_interrupts(timeline);
  judge_threads(timeline, by_sonded);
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

// With a list of threads, the kernel records a switch only if one of its two threads is listed
// (kernel/trace/trace_events.c). So a thread is listed if it is seen to switch with one that is not, as idle never is.
void ScheduleIndex::judge_threads(const Timeline& timeline, bool by_sonded) {
  constexpr std::uint64_t least_for_a_filter = 3;  // One is also missing where a thread's exec changes its ID.
  const auto count = timeline.threads.size();
  const auto for_each_pair = [&](const auto& visit) {
    for (const Cpu& cpu : cpus) {
      for (std::size_t i = 1; i < cpu.slices.size(); ++i) {
        const auto& before = timeline.slices[cpu.slices[i - 1]];
        const auto& after = timeline.slices[cpu.slices[i]];
        if (before.crosses_loss || gaps.on_cpu(before.cpu, before.from_ns, after.to_ns)) continue;
        visit(before.thread, after.thread, before.end_state != 0);
        visit(after.thread, before.thread, before.end_state != 0);
      }
    }
  };
  std::vector<std::uint64_t> missing(count);
  std::vector<bool> listed(count);
  for_each_pair([&](auto thread, auto other, bool is_seen) {
    if (!is_seen) ++missing[thread];
    if (is_seen && other == 0) listed[thread] = true;
  });
  partly_seen.resize(count);
  std::uint64_t missing_in_all = 0;
  for (std::size_t thread = 1; thread < count; ++thread) {
    partly_seen[thread] = by_sonded && timeline.threads[thread].name.starts_with("sonded");
    if (!partly_seen[thread] && !listed[thread]) missing_in_all += missing[thread];
  }
  is_filtered = missing_in_all >= least_for_a_filter;
  if (!is_filtered) return;
  for_each_pair([&](auto thread, auto other, bool is_seen) {
    if (is_seen && missing[thread] == 0 && missing[other] != 0) listed[thread] = true;
  });
  for (std::size_t thread = 1; thread < count; ++thread) partly_seen[thread] = partly_seen[thread] || !listed[thread];
}

bool ScheduleIndex::is_credible(const Timeline::Delay& delay) const {
  if (partly_seen[delay.thread]) return false;
  if (!delay.is_open) return true;
  if (!delay.queued_cpu || delay.moved_ns || delay.from_ns == delay.to_ns) return false;
  const Cpu& cpu = cpus[*delay.queued_cpu];
  return !cpu.slices.empty() && cpu.busy_since_ns <= delay.from_ns;
}

}  // namespace sonde
