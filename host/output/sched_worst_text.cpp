#include <algorithm>

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/output/sched.hpp"
#include "host/output/wording.hpp"
#include "host/pass/weights.hpp"

namespace sonde {
namespace {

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
  std::vector<std::string> labels;
  std::map<Function::Kind, std::size_t> seen;
  const auto& frames = profile.paths[path];
  for (std::size_t i = frames.size(); i-- > 0;) {
    const Function& function = profile.functions[frames[i].function];
    const auto rank = seen[function.kind]++;
    if (rank <= most_of_a_kind) labels.push_back(rank < most_of_a_kind ? function.label : "...");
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

}  // namespace

void write_worst_text(const Schedule& schedule, std::size_t rows, Writer& out) {
  if (!schedule.worst.empty()) out.write("\nWorst delays\n");
  for (std::size_t i = 0; i < schedule.worst.size(); ++i) {
    out.write(fmt::format("{}{}. ", i == 0 ? "" : "\n", i + 1));
    write_explained(schedule, schedule.worst[i], rows, out);
  }
}

}  // namespace sonde
