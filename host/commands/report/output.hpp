#pragma once

#include <string>
#include <vector>

#include "host/commands/report/call_tree.hpp"
#include "host/commands/report/diff.hpp"
#include "host/commands/report/profile.hpp"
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
  std::vector<std::string> warnings;  // About the input.
};

struct ReportView {
  static constexpr std::int64_t usual_least_share = whole_share / 200;

  // With none of these, text has the self and total tables.
  bool callers = false;
  bool callees = false;
  bool lines = false;
  std::optional<std::string> symbol;  // Where the trees start.
  // Smaller rows and branches are left out of text, and out of the trees in JSON. Without it, the self table is whole.
  std::optional<std::int64_t> least_share;

  std::int64_t pruning_share() const { return least_share.value_or(usual_least_share); }
  TreeOptions tree(TreeDirection direction, const CounterProfile& counter) const {
    return {direction, symbol, least_amount(pruning_share(), counter.weight.amount)};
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
// Losses and shortfalls, one sentence each, for a form that has no room for them.
std::vector<std::string> report_caveats(const Profile& profile);

}  // namespace sonde
