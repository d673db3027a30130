#include "common/base/text.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "host/commands/sched/output.hpp"
#include "host/output/screen.hpp"
#include "host/output/short_name.hpp"
#include "host/output/table.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/pass/weights.hpp"

namespace sonde {
namespace {

// "rt 50" and "nice -5" as chrt and nice give them, or "deadline".
std::string priority_text(std::int32_t priority) {
  if (priority < 0) return "deadline";
  return is_real_time(priority) ? fmt::format("rt {}", 99 - priority) : fmt::format("nice {}", priority - 120);
}

// "victim (112)", or "idle".
std::string thread_text(const Timeline& timeline, Timeline::ThreadIndex thread) {
  const auto& row = timeline.threads[thread];
  return thread == 0 ? "idle" : fmt::format("{} ({})", row.name.empty() ? "[unknown]" : row.name, row.tid);
}

// "irq 26 arch_timer", "softirq RCU".
std::string interrupt_text(Timeline::Interrupt::Kind kind, std::int32_t number, std::string_view name) {
  if (name.empty()) return fmt::format("{} {}", name_of(kind), number);
  if (kind == Timeline::Interrupt::Kind::irq && number != 0) return fmt::format("irq {} {}", number, name);
  return fmt::format("{} {}", name_of(kind), name);
}

std::string interrupt_row_text(const Timeline& timeline, std::uint32_t row) {
  const auto& interrupt = timeline.interrupts[row];
  return interrupt_text(interrupt.kind, interrupt.number, timeline.texts[interrupt.name]);
}

std::string delay_cause_text(const Timeline& timeline, const Timeline::Delay& delay) {
  if (!delay.is_wake_up) return "preempted at " + seconds_text(delay.from_ns);
  std::string waker = delay.waker ? thread_text(timeline, *delay.waker) : "an unknown thread";
  if (delay.woken_by_interrupt) {
    waker = delay.waker_interrupt ? interrupt_row_text(timeline, *delay.waker_interrupt) : "an interrupt";
  }
  return fmt::format("woken at {} by {} on CPU {}", seconds_text(delay.from_ns), waker,
                     number_or_dash(delay.waker_cpu));
}

std::string holder_text(const Timeline& timeline, const Holder& holder) {
  const auto times = holder.count > 1 ? fmt::format(", {} times", holder.count) : "";
  if (holder.interrupt) return interrupt_row_text(timeline, *holder.interrupt) + times;
  if (!holder.slice) return "[not seen: the switches were not recorded]";
  const auto& slice = timeline.slices[*holder.slice];
  if (slice.thread == 0) return "idle";
  return thread_text(timeline, slice.thread) + ", " + priority_text(slice.priority) + times;
}

// Innermost first. A deep kernel stack must not crowd out the program's functions.
std::string short_stack_text(const Profile& profile, std::uint32_t path) {
  constexpr std::size_t most_of_a_kind = 4;
  constexpr std::size_t longest_name = 60;
  std::vector<std::string> labels;
  std::map<Function::Kind, std::size_t> seen;
  const auto& frames = profile.paths[path];
  for (std::size_t i = frames.size(); i-- > 0;) {
    const Function& function = profile.functions[frames[i].function];
    const auto rank = seen[function.kind]++;
    if (rank <= most_of_a_kind)
      labels.push_back(rank < most_of_a_kind ? fitted(short_name(function.label), longest_name) : "...");
  }
  return join(labels, " < ");
}

void write_holder(const Schedule& schedule, const Holder& holder, std::uint64_t delay_ns, Writer& out) {
  constexpr std::size_t most_stacks = 3;
  out.write(fmt::format("   {:>8} {:>7}  CPU {}  {}\n", duration_text(holder.time_ns),
                        percent_text(share_of(holder.time_ns, delay_ns)), holder.cpu,
                        printable(holder_text(schedule.timeline, holder))));
  std::uint64_t other_samples = 0;
  for (std::size_t i = 0; i < holder.stacks.size(); ++i) {
    const auto& stack = holder.stacks[i];
    if (i >= most_stacks) {
      other_samples += stack.samples;
      continue;
    }
    out.write(fmt::format("{:>33}  {}\n", count_text(stack.samples, "samples"),
                          printable(short_stack_text(schedule.profile, stack.path))));
  }
  if (other_samples != 0) out.write(fmt::format("{:>33}  elsewhere\n", count_text(other_samples, "samples")));
}

void write_explained(const Schedule& schedule, const ExplainedDelay& explained, std::size_t rows, Writer& out) {
  const Timeline& timeline = schedule.timeline;
  const auto& delay = explained.delay;
  out.write(
      printable(fmt::format("{}, {}, waited {}{}", thread_text(timeline, delay.thread), priority_text(delay.priority),
                            duration_text(length_of(delay)), delay.is_open ? ", and still did at the end" : "")));
  out.write(fmt::format("\n   {}; meanwhile:\n", printable(delay_cause_text(timeline, delay))));
  std::uint64_t other_ns = 0;
  for (std::size_t i = 0; i < explained.holders.size(); ++i) {
    if (i < rows) {
      write_holder(schedule, explained.holders[i], length_of(delay), out);
    } else {
      other_ns += explained.holders[i].time_ns;
    }
  }
  if (explained.holders.size() > rows) {
    out.write(fmt::format("   {:>8} {:>7}  {} more\n", duration_text(other_ns),
                          percent_text(share_of(other_ns, length_of(delay))), explained.holders.size() - rows));
  }
  std::vector<std::string> others;
  for (const auto& other : explained.also_waiting) {
    if (others.size() == rows) {
      others.push_back(fmt::format("and {} more", explained.also_waiting.size() - rows));
      break;
    }
    others.push_back(thread_text(timeline, other.thread) + " for " + duration_text(length_of(other)));
  }
  if (!others.empty()) out.write("   waiting behind it: " + printable(join(others, ", ")) + "\n");
}

void write_worst_text(const Schedule& schedule, std::size_t rows, Writer& out) {
  if (!schedule.worst.empty()) out.write("\nWorst delays\n");
  for (std::size_t i = 0; i < schedule.worst.size(); ++i) {
    out.write(fmt::format("{}{}. ", i == 0 ? "" : "\n", i + 1));
    write_explained(schedule, schedule.worst[i], rows, out);
  }
}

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

void add_loss_notes(const Schedule& schedule, std::vector<std::string>& notes) {
  add_warnings(notes, loss_sentences(schedule.profile.recording.losses));
  if (schedule.spans_left_out == 0) return;
  auto text = "left out of every figure, for crossing lost events: " + count_text(schedule.spans_left_out, "spans");
  if (const auto& delay = schedule.longest_left_out) {
    text += fmt::format("; the longest delay among them is up to {}, of {} at {}", duration_text(length_of(*delay)),
                        thread_text(schedule.timeline, delay->thread), seconds_text(delay->from_ns));
  }
  notes.push_back(text);
}

void add_absence_notes(const Schedule& schedule, std::vector<std::string>& notes) {
  std::vector<std::string> absent;
  if (schedule.timeline.slices.empty()) {
    absent.emplace_back("no sched_switch events, so no threads and no load");
  } else if (!schedule.timeline.has_wake_ups) {
    absent.emplace_back("no wake-up events, so no latencies, and sleep includes the wait for a CPU");
  }
  if (schedule.timeline.interrupts.empty()) absent.emplace_back("no interrupt events");
  if (!schedule.has_stacks && !schedule.worst.empty()) absent.emplace_back("no samples, so no stacks");
  if (!absent.empty()) notes.push_back("the recording has " + join(absent, "; ") + "; record with --preset sched");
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

std::vector<std::string> sched_notes(const Schedule& schedule) {
  std::vector<std::string> notes;
  add_loss_notes(schedule, notes);
  add_absence_notes(schedule, notes);
  if (schedule.timeline.is_filtered) notes.push_back(filtered_switches_sentence() + ", and give --pid to sched");
  for (const auto& doubt : schedule.profile.shortfalls.unverified) notes.push_back(join(doubt_clauses(doubt), "; "));
  for (const auto& doubt : schedule.profile.shortfalls.unknown)
    notes.push_back("no name for " + join(doubt_clauses(doubt), "; "));
  return notes;
}

}  // namespace sonde
