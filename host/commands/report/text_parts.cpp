#include "host/commands/report/text_parts.hpp"

#include <utility>

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/output/wording.hpp"

namespace sonde {

void ReportText::write_line(std::string_view text) {
  out_.write(fitted(text, view_.all ? unlimited_width : names_width()) + "\n");
  ++lines_;
}

void ReportText::write_table(const FittedTable& table, std::string_view title) {
  write_line();
  if (!title.empty()) write_line(title);
  table.write(out_);
  lines_ += table.lines();
}

void ReportText::write_shortfalls(const Profile& profile, std::string_view heading_suffix) {
  for (const ShortfallList& list : shortfall_lists(profile.shortfalls)) {
    write_line();
    write_line(fmt::format("{}{}:", list.heading, heading_suffix));
    for (const auto& clauses : list.entries) {
      std::string_view indent = "  ";
      for (const auto& clause : clauses) write_line(std::string{std::exchange(indent, "      ")} + clause);
    }
  }
}

std::string losses_clause(const LossTally& losses) {
  const auto figures = losses.figures().texts();
  return figures.empty() ? "nothing was lost" : "lost " + join(figures, ", ");
}

std::string counter_heading(const CounterProfile& counter) {
  if (!counter.timed) return fmt::format("{} of {}", count_text(counter.weight.samples, "samples"), counter.name);
  return fmt::format("{} s off the CPU in {} ({})", seconds_text(counter.weight.amount),
                     count_text(counter.weight.samples, "waits"), counter.name);
}

std::string heading_with_idle(const CounterProfile& counter) {
  auto heading = counter_heading(counter);
  if (!counter.idle_is_apart || counter.idle.samples == 0) return heading;
  heading += ": " + percent_text(share_of(counter.idle.amount, counter.weight.amount));
  if (counter.timed) return heading + " idle kernel threads";
  return heading + (counter.idle_is_certain ? " idle" : " idle, with its interrupts");
}

std::vector<std::string> weight_notes(const CounterProfile& counter) {
  std::vector<std::string> notes;
  if (counter.timed) notes.emplace_back("shares are of time, summed over threads, and not of samples");
  if (counter.by_period) notes.emplace_back("shares are of events: each sample stands for those since the last");
  // Other counters all but stop while a CPU sleeps.
  if (counter.idle_is_apart && counter.idle.samples > 0 && !counter.timed && !counter.name.starts_with("cpu-clock")) {
    notes.insert(notes.begin(), "that is no share of time; 'sonde sched' has each CPU's load");
  }
  if (counter.waits_into_losses > 0) {
    notes.push_back(count_text(counter.waits_into_losses, "waits") + " ran into lost data: counted only up to there");
  }
  if (counter.waits_at_end > 0) {
    notes.push_back(count_text(counter.waits_at_end, "waits") +
                    " outlasted the recording: counted only as far as it shows");
  }
  return notes;
}

std::optional<std::string> stacks_note(const CounterProfile& counter, bool with_methods) {
  const auto unwound = counter.reach_entry.samples + counter.cut.samples;
  if (unwound == 0) return std::nullopt;
  const Weight listed = counter.listed();
  auto text = fmt::format("stacks: {} ({}) reach their thread's entry, {} cut", counter.reach_entry.samples,
                          percent_text(share_of(counter.reach_entry.amount, listed.amount)), counter.cut.samples);
  if (listed.samples > unwound) text += fmt::format(", {} as the kernel recorded them", listed.samples - unwound);
  std::vector<std::string> methods;
  for (std::size_t i = 0; with_methods && i < unwind_method_count; ++i) {
    const auto frames = counter.frames_by_method[i];
    if (frames > 0) methods.push_back(fmt::format("{} {}", name_of(static_cast<UnwindMethod>(i)), frames));
  }
  return methods.empty() ? text : text + "; frames unwound by " + join(methods, ", ");
}

std::vector<std::string> counter_notes(const CounterProfile& counter) {
  auto notes = weight_notes(counter);
  if (auto note = stacks_note(counter, true)) notes.push_back(std::move(*note));
  return notes;
}

std::string further_counters_line(const std::vector<std::string>& names) {
  return fmt::format("{}, for --counter: {}", count_text(names.size(), "more counters"), join(names, ", "));
}

}  // namespace sonde
