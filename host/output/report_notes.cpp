#include "host/output/report_notes.hpp"

#include <utility>

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/code/unwind/unwinder.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/pass/weights.hpp"

namespace sonde {
namespace {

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

void write_shortfalls(const Profile& profile, std::string_view heading_suffix, Writer& out) {
  for (const ShortfallList& list : shortfall_lists(profile.shortfalls)) {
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
  add_warnings(caveats, shortfall_sentences(profile.shortfalls));
  return caveats;
}

}  // namespace sonde
