#include <algorithm>

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/output/sched.hpp"
#include "host/output/table.hpp"
#include "host/output/wording.hpp"
#include "host/pass/weights.hpp"

namespace sonde {
namespace {

// Figures, and then a name.
TextTable figures_table(const std::vector<std::string>& headings) {
  std::vector<TextTable::Column> columns;
  columns.reserve(headings.size());
  for (const auto& heading : headings) columns.push_back({heading, TextTable::Align::right});
  return TextTable{columns};
}

void write_section(std::string_view heading, const TextTable& table, std::size_t all, std::size_t rows, Writer& out) {
  if (all == 0) return;
  out.write(fmt::format("\n{}\n", heading));
  table.write(out);
  if (all > rows) out.write(fmt::format("and {} more, which --rows {} shows\n", all - rows, all));
}

std::string marked_thread_text(const Schedule& schedule, const ThreadTimes& times) {
  return thread_text(schedule.timeline, times.thread) + (times.partly_seen ? " [partly seen]" : "") +
         (times.spans_left_out != 0 ? " [lost events]" : "");
}

void write_latencies(const Schedule& schedule, std::size_t rows, Writer& out) {
  constexpr std::array<std::uint64_t, 4> bounds_ns{10'000, 100'000, 1'000'000, 10'000'000};
  std::vector<const ThreadTimes*> woken;
  for (const auto& times : schedule.threads) {
    if (times.latency.count != 0) woken.push_back(&times);
  }
  std::ranges::stable_sort(woken, std::greater{}, [](const ThreadTimes* times) { return times->latency.max_ns; });
  auto table =
      figures_table({"Wake-ups", "p50", "p90", "p99", "Max", "<10us", "<100us", "<1ms", "<10ms", "More", "Thread"});
  for (const auto* times : std::span{woken}.first(std::min(rows, woken.size()))) {
    const Durations& latency = times->latency;
    std::vector<std::string> cells{std::to_string(latency.count), duration_text(latency.p50_ns),
                                   duration_text(latency.p90_ns), duration_text(latency.p99_ns),
                                   duration_text(latency.max_ns)};
    std::array<std::uint64_t, bounds_ns.size() + 1> counts{};
    for (const auto& bucket : latency.histogram) {
      counts.at(static_cast<std::size_t>(std::ranges::upper_bound(bounds_ns, bucket.from_ns) - bounds_ns.begin())) +=
          bucket.count;
    }
    for (const auto count : counts) cells.push_back(count == 0 ? "." : std::to_string(count));
    cells.push_back(marked_thread_text(schedule, *times));
    table.add_row(std::move(cells));
  }
  write_section("Latency from wake-up to running", table, woken.size(), rows, out);
}

void write_thread_times(const Schedule& schedule, std::size_t rows, Writer& out) {
  auto table =
      figures_table({"Running", "Runnable", "Sleeping", "Of it in D", "Slices", "Preempted", "Priority", "Thread"});
  for (const auto& times : std::span{schedule.threads}.first(std::min(rows, schedule.threads.size()))) {
    const auto if_seen = [&](std::uint64_t time_ns) { return times.partly_seen ? "-" : duration_text(time_ns); };
    table.add_row({duration_text(times.running_ns), if_seen(times.runnable_ns), if_seen(times.sleeping_ns),
                   if_seen(times.blocked_ns), std::to_string(times.slices), std::to_string(times.preemptions),
                   times.priority ? priority_text(*times.priority) : "-", marked_thread_text(schedule, times)});
  }
  write_section("Threads", table, schedule.threads.size(), rows, out);
}

void write_interrupt_times(const Schedule& schedule, std::size_t rows, Writer& out) {
  auto table = figures_table({"Count", "Total", "p50", "p99", "Max", "Handler"});
  for (const auto& times : std::span{schedule.interrupts}.first(std::min(rows, schedule.interrupts.size()))) {
    const Durations& durations = times.durations;
    table.add_row({std::to_string(durations.count), duration_text(durations.total_ns), duration_text(durations.p50_ns),
                   duration_text(durations.p99_ns), duration_text(durations.max_ns),
                   interrupt_text(times.kind, times.number, schedule.timeline.texts[times.name])});
  }
  write_section("Interrupts", table, schedule.interrupts.size(), rows, out);
}

std::string frequency_text(const CpuTimes& cpu) {
  if (cpu.ns_by_khz.empty()) return "-";
  if (cpu.ns_by_khz.size() == 1) return fmt::format("{} MHz", cpu.ns_by_khz.begin()->first / 1000);
  double weighted = 0;
  double total_ns = 0;
  for (const auto& [khz, time_ns] : cpu.ns_by_khz) {
    weighted += static_cast<double>(khz) * static_cast<double>(time_ns);
    total_ns += static_cast<double>(time_ns);
  }
  return fmt::format("{:.0f} MHz ({} to {})", weighted / total_ns / 1000, cpu.ns_by_khz.begin()->first / 1000,
                     cpu.ns_by_khz.rbegin()->first / 1000);
}

void write_cpu_times(const Schedule& schedule, Writer& out) {
  auto table = figures_table({"CPU", "Load", "Busy", "Idle", "Not seen", "Irq", "Softirq", "Frequency", "Idle states"});
  const auto range_ns = schedule.to_ns - schedule.from_ns;
  for (std::size_t number = 0; number < schedule.cpus.size(); ++number) {
    const CpuTimes& cpu = schedule.cpus[number];
    const auto seen_ns = cpu.busy_ns + cpu.idle_ns;
    const auto known = [](bool is_known, std::uint64_t time_ns) { return is_known ? duration_text(time_ns) : "-"; };
    const bool has_interrupts = !schedule.interrupts.empty();
    std::vector<std::string> states;
    for (const auto& [state, time_ns] : cpu.ns_by_idle_state) {
      states.push_back(fmt::format("{}: {}", state, duration_text(time_ns)));
    }
    table.add_row({std::to_string(number), seen_ns == 0 ? "-" : percent_text(share_of(cpu.busy_ns, seen_ns)),
                   known(seen_ns != 0, cpu.busy_ns), known(seen_ns != 0, cpu.idle_ns),
                   duration_text(range_ns - std::min(range_ns, seen_ns)), known(has_interrupts, cpu.irq_ns),
                   known(has_interrupts, cpu.softirq_ns), frequency_text(cpu),
                   states.empty() ? "-" : join(states, ", ")});
  }
  write_section("CPUs", table, schedule.cpus.size(), SIZE_MAX, out);
}

}  // namespace

void write_sched_text(const Schedule& schedule, std::size_t rows, Writer& out) {
  out.write(fmt::format("{} from {} to {}: {} on {}\n", duration_text(schedule.to_ns - schedule.from_ns),
                        seconds_text(schedule.from_ns), seconds_text(schedule.to_ns),
                        count_text(schedule.threads.size(), "threads"), count_text(schedule.cpus.size(), "CPUs")));
  write_worst_text(schedule, (rows + 1) / 2, out);
  write_latencies(schedule, rows, out);
  write_thread_times(schedule, rows, out);
  write_interrupt_times(schedule, rows, out);
  write_cpu_times(schedule, out);
  const auto notes = sched_notes(schedule);
  if (!notes.empty()) out.write("\nNotes\n");
  for (const auto& note : notes) out.write("- " + printable(note) + "\n");
}

}  // namespace sonde
