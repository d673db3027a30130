#include "host/output/report_notes.hpp"

#include <utility>

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/analysis/share.hpp"
#include "host/analysis/timeline_window.hpp"
#include "host/code/unwind/unwinder.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

std::string doubt_subject(const CountedDoubt& counted) {
  const auto where = counted.doubt.file ? " in " + *counted.doubt.file : "";
  const auto samples = counted.innermost.samples;
  if (counted.stacks.samples == samples) return count_text(samples, "samples") + where;
  const auto innermost = samples > 0 ? fmt::format(", {} innermost", samples) : "";
  return fmt::format("{} with a frame{}{}", count_text(counted.stacks.samples, "samples"), where, innermost);
}

std::vector<std::string> cut_clauses(const CountedCut& cut) {
  const ReasonText text = describe(cut.reason);
  std::vector<std::string> clauses{fmt::format("{}{} [cut: {}]: {}", count_text(cut.weight.samples, "stacks"),
                                               cut.file ? " in " + *cut.file : "", text.name, text.cause)};
  if (!text.remedy.empty()) clauses.emplace_back(text.remedy);
  return clauses;
}

std::string stacks_sentence(const CounterProfile& counter) {
  auto text =
      fmt::format("stacks: {} ({}) reach their thread's entry, {} cut", counter.reach_entry.samples,
                  percent_text(share_of(counter.reach_entry.amount, counter.weight.amount)), counter.cut.samples);
  if (const auto rest = counter.weight.samples - counter.reach_entry.samples - counter.cut.samples; rest > 0) {
    text += fmt::format(", {} as the kernel recorded them", rest);
  }
  std::vector<std::string> methods;
  for (std::size_t i = 0; i < unwind_method_count; ++i) {
    const auto frames = counter.frames_by_method[i];
    if (frames > 0) methods.push_back(fmt::format("{} {}", name_of(static_cast<UnwindMethod>(i)), frames));
  }
  return methods.empty() ? text : text + "; frames unwound by " + join(methods, ", ");
}

}  // namespace

std::string counter_heading(const CounterProfile& counter) {
  if (!counter.timed) return fmt::format("{} of {}", count_text(counter.weight.samples, "samples"), counter.name);
  return fmt::format("{} s off the CPU in {} ({})", seconds_text(counter.weight.amount),
                     count_text(counter.weight.samples, "waits"), counter.name);
}

std::vector<std::string> counter_notes(const CounterProfile& counter) {
  std::vector<std::string> notes;
  if (counter.timed) notes.emplace_back("shares are of time, summed over threads, and not of samples");
  if (counter.by_period) notes.emplace_back("shares are of events: each sample stands for those since the last");
  if (counter.waits_into_losses > 0) {
    notes.push_back(count_text(counter.waits_into_losses, "waits") + " ran into lost data: counted only up to there");
  }
  if (counter.waits_at_end > 0) {
    notes.push_back(count_text(counter.waits_at_end, "waits") +
                    " outlasted the recording: counted only as far as it shows");
  }
  if (counter.reach_entry.samples + counter.cut.samples > 0) notes.push_back(stacks_sentence(counter));
  return notes;
}

std::string timeline_limit_sentence(const TimelineWindow& window) {
  return fmt::format(
      "the timeline ends early, at its limit of {0} events and samples; see the rest with --from {1}, or raise "
      "--timeline-limit",
      window.limit_hit.value_or(0), seconds_text(window.time.last_ns));
}

std::string filtered_switches_sentence() {
  return "only some threads' switches were recorded, so what looks idle may be other threads, whose delays are not "
         "known; record the whole device (no --pid, or --all with a command)";
}

std::vector<std::string> doubt_clauses(const CountedDoubt& counted) {
  const FileDoubt& doubt = counted.doubt;
  if (!doubt.reason) {
    return {fmt::format("{}: named from {}, which is unverified because no build ID was recorded",
                        doubt_subject(counted), doubt.host_path)};
  }
  const ReasonText text = describe(*doubt.reason);
  std::vector<std::string> clauses{fmt::format("{}: {}", doubt_subject(counted), text.cause)};
  if (doubt.reason == UnknownReason::build_id_differs || doubt.reason == UnknownReason::kernel_differs) {
    clauses.push_back(fmt::format("the device ran build ID {}", doubt.build_id));
    clauses.push_back(
        fmt::format("{} has {}", doubt.host_path, doubt.host_build_id.empty() ? "none" : doubt.host_build_id));
  } else if (!doubt.host_path.empty()) {
    clauses.push_back("looked in " + doubt.host_path);
  } else if (!doubt.build_id.empty()) {
    clauses.push_back("its build ID is " + doubt.build_id);
  }
  if (!text.remedy.empty()) clauses.emplace_back(text.remedy);
  return clauses;
}

std::vector<ShortfallList> shortfall_lists(const Profile& profile) {
  std::vector<ShortfallList> lists{{"Unverified", "", {}}, {"Unknown", "no name for ", {}}, {"Cut stacks", "", {}}};
  for (const auto& doubt : profile.unverified) lists[0].entries.push_back(doubt_clauses(doubt));
  for (const auto& doubt : profile.unknown) lists[1].entries.push_back(doubt_clauses(doubt));
  for (const auto& cut : profile.cuts) lists[2].entries.push_back(cut_clauses(cut));
  std::erase_if(lists, [](const ShortfallList& list) { return list.entries.empty(); });
  return lists;
}

void write_shortfalls(const Profile& profile, std::string_view heading_suffix, Writer& out) {
  for (const ShortfallList& list : shortfall_lists(profile)) {
    out.write(fmt::format("\n{}{}:\n", list.heading, heading_suffix));
    for (const auto& clauses : list.entries) {
      std::string_view indent = "  ";
      for (const auto& clause : clauses) {
        out.write(fmt::format("{}{}\n", std::exchange(indent, "      "), printable(clause)));
      }
    }
  }
}

std::vector<std::string> report_caveats(const Profile& profile) {
  auto caveats = loss_sentences(profile.recording.losses);
  for (const ShortfallList& list : shortfall_lists(profile)) {
    for (const auto& clauses : list.entries) caveats.push_back(std::string{list.opening} + join(clauses, "; "));
  }
  return caveats;
}

}  // namespace sonde
