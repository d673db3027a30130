#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/output/report.hpp"
#include "host/output/report_notes.hpp"
#include "host/output/table.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

std::string change_text(std::int64_t change) { return (change < 0 ? "-" : "+") + percent_text(std::abs(change)); }

void write_side(std::string_view name, const Report& report, const CounterProfile& counter, Writer& out) {
  out.write(printable(fmt::format("{} {}: {}", name, report.path, counter_heading(counter))) + "\n");
  for (const auto& note : counter_notes(counter)) out.write(fmt::format("  {}\n", note));
  for (const auto& sentence : loss_sentences(report.profile.recording.losses))
    out.write(fmt::format("  {}\n", sentence));
}

}  // namespace

void write_diff_text(const Comparison& comparison, const ReportView& view, Writer& out) {
  constexpr auto right = TextTable::Align::right;
  for (const CounterDiff& diff : comparison.counters) {
    if (&diff != comparison.counters.data()) out.write("\n");
    write_side("Before,", comparison.before, *diff.before, out);
    write_side("After,", comparison.after, *diff.after, out);
    out.write(fmt::format("\nShares, by change (from {} up; see --min-percent)\n", percent_text(view.pruning_share())));
    TextTable table{{{"self before", right},
                     {"after", right},
                     {"change", right},
                     {"total before", right},
                     {"after", right},
                     {"change", right},
                     {"symbol"}}};
    for (const SymbolChange& row : diff.changes) {
      const auto self = row.after.self - row.before.self;
      const auto total = row.after.total - row.before.total;
      if (std::max(std::abs(self), std::abs(total)) < view.pruning_share()) continue;
      table.add_row({percent_text(row.before.self), percent_text(row.after.self), change_text(self),
                     percent_text(row.before.total), percent_text(row.after.total), change_text(total),
                     row.label + (row.kernel ? " [kernel]" : "")});
    }
    table.write(out);
  }
  write_shortfalls(comparison.before.profile, " before", out);
  write_shortfalls(comparison.after.profile, " after", out);
}

}  // namespace sonde
