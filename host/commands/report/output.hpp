#pragma once

#include <span>
#include <string>
#include <vector>

#include "host/commands/report/call_tree.hpp"
#include "host/commands/report/diff.hpp"
#include "host/commands/report/profile.hpp"
#include "host/output/ranked_warnings.hpp"
#include "host/output/screen.hpp"
#include "host/output/warnings.hpp"
#include "host/output/writer.hpp"

// The forms of a profile.
namespace sonde {

// A profile, and the recording that it is of.
struct Report {
  std::string path;
  Profile profile;
  Device device;
  ReadStatus status;
  std::vector<RankedWarning> warnings;  // About the input.
};

struct ReportView {
  static constexpr std::int64_t usual_least_share = whole_share / 200;

  // With none of these, text has the overview: processes, functions and call paths.
  bool callers = false;
  bool callees = false;
  bool lines = false;
  std::optional<std::string> symbol;  // Where the trees start.
  // Smaller rows and branches are left out of text, and out of the trees in JSON.
  std::optional<std::int64_t> least_share;
  std::optional<std::size_t> rows;  // The most in each table.
  bool all = false;                 // Every row, and every warning in full.
  bool by_thread = false;
  bool full_names = false;
  std::size_t width = usual_screen_width;
  std::size_t height = screen_lines;  // What the warnings leave.

  bool has_overview() const { return !callers && !callees && !lines; }
  // Otherwise the user has said how much to show.
  bool fits_screen() const { return has_overview() && !least_share && !rows && !all; }
  // Of the counters of a report or of a comparison, those that get tables.
  template <class Counter>
  std::span<const Counter> shown(const std::vector<Counter>& counters) const {
    constexpr std::size_t most_on_a_screen = 2;
    return std::span{counters}.first(fits_screen() ? std::min(counters.size(), most_on_a_screen) : counters.size());
  }
  // Unless the user sets it, it goes by the samples that are listed, so that a device that is mostly idle has rows too.
  std::uint64_t least_of(const CounterProfile& counter) const {
    if (least_share) return least_amount(*least_share, counter.weight.amount);
    return all || rows ? 0 : least_amount(usual_least_share, counter.listed().amount);
  }
  TreeOptions tree(TreeDirection direction, const CounterProfile& counter) const {
    return {direction, symbol, least_of(counter)};
  }
};

void write_report_text(const Profile& profile, const ReportView& view, Writer& out);
void write_report_json(const Report& report, const ReportView& view, Writer& out);
// Counts are samples if their periods are equal, or else events. Time off the CPU is in microseconds.
void write_folded(const Profile& profile, const CounterProfile& counter, Writer& out);
// A web page with a flame graph and any timeline, which holds all that it needs.
std::string report_page(const Report& report);

struct Comparison {
  const Report& before;
  const Report& after;
  std::vector<CounterDiff> counters;
};

void write_diff_text(const Comparison& comparison, const ReportView& view, Writer& out);
void write_diff_json(const Comparison& comparison, Writer& out);
// Whether the two sides' samples differ in their periods, so that both are folded as events.
bool folds_events(const CounterDiff& diff);
// Of the first counter, with two counts a line: before and after.
void write_diff_folded(const Comparison& comparison, Writer& out);
std::string diff_page(const Comparison& comparison);

// What a report says besides its figures, in the same words for every form.

// "120 samples of cpu-clock", or "1.500000 s off the CPU in 12 waits (context-switches)".
std::string counter_heading(const CounterProfile& counter);
// How whole its stacks and waits are, one sentence each.
std::vector<std::string> counter_notes(const CounterProfile& counter);
// All that is wrong with the input and with these counters of its profile, with one warning for each cause.
std::vector<RankedWarning> ranked_caveats(const Report& report, std::span<const CounterProfile> counters);
// The symbolizer's warnings. They tell why names are missing, and so rank with the worst warning that says they are.
std::vector<RankedWarning> ranked_symbol_warnings(const Profile& profile, std::span<const CounterProfile> counters);
// Losses and shortfalls in full, one sentence for each file, for a form that has no room for them.
std::vector<std::string> report_caveats(const Profile& profile);

}  // namespace sonde
