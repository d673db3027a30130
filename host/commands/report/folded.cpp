
#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/commands/report/output.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

// Counted anew by their text, since two names can become one once they are harmless.
using FoldedLines = std::map<std::string, std::array<Weight, 2>>;

void fold(const Profile& profile, const CounterProfile& counter, std::size_t column, FoldedLines& lines) {
  std::vector<std::string> labels;
  labels.reserve(profile.functions.size());
  for (const Function& function : profile.functions) labels.push_back(folded_name(function.label));
  std::string line;
  for (const auto& [stack, weight] : counter.stacks) {
    line = folded_name(profile.comm_of(stack.threads));
    for (const NamedFrame& frame : profile.paths[stack.path]) line.append(1, ';').append(labels[frame.function]);
    lines[line][column] += weight;
  }
}

std::string folded_count(const CounterProfile& counter, const Weight& weight, bool in_events) {
  if (in_events) return weight_text(weight.amount, counter.unit);
  return std::to_string(counter.timed ? nearest_microsecond(weight.amount) : weight.samples);
}

}  // namespace

void write_folded(const Profile& profile, const CounterProfile& counter, Writer& out) {
  FoldedLines lines;
  fold(profile, counter, 0, lines);
  for (const auto& [line, weights] : lines) {
    const auto count = folded_count(counter, weights[0], counter.by_period);
    if (count != "0") out.write(fmt::format("{} {}\n", line, count));
  }
}

bool folds_events(const CounterDiff& diff) {
  return diff.before->by_period || diff.after->by_period || diff.before->unit != diff.after->unit;
}

void write_diff_folded(const Comparison& comparison, Writer& out) {
  const CounterDiff& diff = comparison.counters.at(0);
  FoldedLines lines;
  fold(comparison.before.profile, *diff.before, 0, lines);
  fold(comparison.after.profile, *diff.after, 1, lines);
  for (const auto& [line, weights] : lines) {
    out.write(fmt::format("{} {} {}\n", line, folded_count(*diff.before, weights[0], folds_events(diff)),
                          folded_count(*diff.after, weights[1], folds_events(diff))));
  }
}

}  // namespace sonde
