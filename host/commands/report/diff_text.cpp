#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "host/commands/report/text_parts.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

std::string change_text(std::int64_t change) { return (change < 0 ? "-" : "+") + percent_text(std::abs(change)); }

void write_side(std::string_view name, const Report& report, const CounterProfile& counter, ReportText& text) {
  const LossTally& losses = report.profile.recording.losses;
  const bool all = text.view().all;
  text.write_line(fmt::format("{}: {}", name, heading_with_idle(counter)));
  for (const auto& note : all ? counter_notes(counter) : weight_notes(counter)) text.write_line("  " + note);
  if (all) {
    for (const auto& sentence : loss_sentences(losses)) text.write_line("  " + sentence);
  } else if (!losses.kinds().empty()) {
    text.write_line("  " + losses_clause(losses));
  }
}

// On a screen, the table takes no more than `lines`.
void write_changes(const CounterDiff& diff, std::size_t lines, ReportText& text) {
  constexpr auto right = TextTable::Align::right;
  const ReportView& view = text.view();
  const auto least_in = [&](const CounterProfile* side) { return share_of(view.least_of(*side), side->weight.amount); };
  const auto least_share = view.least_share.value_or(
      std::min(std::max(least_in(diff.before), least_in(diff.after)), ReportView::usual_least_share));
  std::vector<const SymbolChange*> rows;
  for (const SymbolChange& row : diff.changes) {
    const auto change =
        std::max(std::abs(row.after.self - row.before.self), std::abs(row.after.total - row.before.total));
    if (change >= least_share) rows.push_back(&row);
  }
  const std::size_t most = view.fits_screen() ? std::max<std::size_t>(lines, 4) - 3 : view.rows.value_or(SIZE_MAX);
  const std::size_t shown = std::min(rows.size(), most);

  auto table = text.table({{"self before", right},
                           {"after", right},
                           {"change", right},
                           {"total before", right},
                           {"after", right},
                           {"change", right},
                           {"function"}});
  for (const SymbolChange* row : std::span{rows}.first(shown)) {
    table.add_row({percent_text(row->before.self), percent_text(row->after.self),
                   change_text(row->after.self - row->before.self), percent_text(row->before.total),
                   percent_text(row->after.total), change_text(row->after.total - row->before.total),
                   text.name(row->label) + (row->kernel ? " [kernel]" : "")});
  }
  text.write_table(table);
  if (rows.size() > shown) {
    text.write_line(fmt::format("and {} more, which --rows {} shows", rows.size() - shown, rows.size()));
  } else if (diff.changes.size() > shown) {
    text.write_line(fmt::format("{} changed by less than {}; see --min-percent",
                                count_text(diff.changes.size() - shown, "functions"), percent_text(least_share)));
  }
}

}  // namespace

void write_diff_text(const Comparison& comparison, const ReportView& view, Writer& out) {
  ReportText text{view, out};
  const auto shown = view.shown(comparison.counters);
  std::vector<std::string> further;
  for (const CounterDiff& diff : std::span{comparison.counters}.subspan(shown.size())) {
    further.push_back(diff.after->name);
  }
  for (std::size_t i = 0; i < shown.size(); ++i) {
    const std::size_t lines_before = text.lines_left();
    const std::size_t own_lines = (lines_before - (further.empty() ? 0 : 2)) / (shown.size() - i);
    if (i > 0) text.write_line();
    write_side("Before", comparison.before, *shown[i].before, text);
    write_side("After", comparison.after, *shown[i].after, text);
    write_changes(shown[i], own_lines - std::min(own_lines, lines_before - text.lines_left()), text);
  }
  if (!further.empty()) {
    text.write_line();
    text.write_line(further_counters_line(further));
  }
  if (!view.all) return;
  text.write_shortfalls(comparison.before.profile, " before");
  text.write_shortfalls(comparison.after.profile, " after");
}

}  // namespace sonde
