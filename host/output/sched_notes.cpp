#include <algorithm>

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/output/report_notes.hpp"
#include "host/output/sched.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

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
  } else if (!schedule.has_wake_ups) {
    absent.emplace_back("no wake-up events, so no latencies, and sleep includes the wait for a CPU");
  }
  if (schedule.timeline.interrupts.empty()) absent.emplace_back("no interrupt events");
  if (!schedule.has_stacks && !schedule.worst.empty()) absent.emplace_back("no samples, so no stacks");
  if (!absent.empty()) notes.push_back("the recording has " + join(absent, "; ") + "; record with --preset sched");
}

}  // namespace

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

std::string priority_text(std::int32_t priority) {
  if (priority < 0) return "deadline";
  return is_real_time(priority) ? fmt::format("rt {}", 99 - priority) : fmt::format("nice {}", priority - 120);
}

std::string thread_text(const Timeline& timeline, Timeline::ThreadIndex thread) {
  const auto& row = timeline.threads[thread];
  return thread == 0 ? "idle" : fmt::format("{} ({})", row.name.empty() ? "[unknown]" : row.name, row.tid);
}

std::string interrupt_text(Timeline::Interrupt::Kind kind, std::int32_t number, std::string_view name) {
  if (name.empty()) return fmt::format("{} {}", name_of(kind), number);
  if (kind == Timeline::Interrupt::Kind::irq && number != 0) return fmt::format("irq {} {}", number, name);
  return fmt::format("{} {}", name_of(kind), name);
}

}  // namespace sonde
