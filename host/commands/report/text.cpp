#include "common/base/text.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <fmt/core.h>

#include "host/commands/report/output.hpp"
#include "host/output/table.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

constexpr auto right = TextTable::Align::right;

std::string file_cell(const Function& function) {
  return function.file.value_or("-") + (function.deleted ? " (deleted)" : "");
}

std::string symbol_cell(const Function& function, bool inlined = false) {
  if (function.reason) return fmt::format("[unknown: {}]", describe(*function.reason).name);
  return function.label + (inlined ? " [inlined]" : "") + (function.unverified ? " [unverified]" : "");
}

// What goes before each node's name. An only child stands right below its parent, or deep stacks would leave the page.
std::vector<std::string> tree_margins(const std::vector<TreeNode>& nodes) {
  std::vector<bool> has_later_sibling(nodes.size());
  std::vector<bool> seen_at_depth;
  for (std::size_t i = nodes.size(); i-- > 0;) {
    seen_at_depth.resize(nodes[i].depth + 1);
    has_later_sibling[i] = seen_at_depth.back();
    seen_at_depth.back() = true;
  }
  std::vector<std::string> margins;
  std::vector<std::string> below;  // By depth: the margin under the latest node.
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const std::size_t depth = nodes[i].depth;
    const bool forks = depth == 0 || has_later_sibling[i] || nodes[i - 1].depth + 1 != depth;
    below.resize(depth);
    const std::string margin = below.empty() ? "" : below.back();
    margins.push_back(margin + (forks ? "+- " : ""));
    below.push_back(margin + (!forks ? "" : has_later_sibling[i] ? "|  " : "   "));
  }
  return margins;
}

class CounterText {
 public:
  CounterText(const Profile& profile, const CounterProfile& counter, const ReportView& view, Writer& out)
      : profile_{profile}, counter_{counter}, view_{view}, out_{out} {}

  void write() {
    out_.write(fmt::format("\n{}\n", printable(counter_heading(counter_))));
    for (const auto& note : counter_notes(counter_)) out_.write(fmt::format("  {}\n", note));
    if (view_.lines) write_lines();
    if (view_.callers) write_tree(TreeDirection::callers, "Callers: below each function, what called it");
    if (view_.callees) write_tree(TreeDirection::callees, "Callees: below each function, what it called");
    if (view_.lines || view_.callers || view_.callees) return;
    write_self();
    const auto has_callers = [](const FunctionRow& row) { return row.self != row.total; };
    if (std::ranges::any_of(counter_.functions, has_callers)) write_totals();
  }

 private:
  std::int64_t share(const Weight& weight) const { return share_of(weight.amount, counter_.weight.amount); }
  std::string percent(const Weight& weight) const { return percent_text(share(weight)); }
  std::string unit() const { return counter_.timed ? "seconds" : counter_.by_period ? "events" : "samples"; }
  std::string amount(const Weight& weight) const {
    if (counter_.timed) return seconds_text(weight.amount);
    return counter_.by_period ? weight_text(weight.amount, counter_.unit) : std::to_string(weight.samples);
  }

  void write_table(std::string_view title, std::int64_t least_share, const TextTable& table) {
    const auto pruning =
        least_share > 0 ? fmt::format(" (from {} up; see --min-percent)", percent_text(least_share)) : "";
    out_.write(fmt::format("\n{}{}\n", title, pruning));
    table.write(out_);
  }

  void write_self() {
    const auto least_share = view_.least_share.value_or(0);
    TextTable table{{{"share", right}, {unit(), right}, {"comm"}, {"pid", right}, {"file"}, {"symbol"}}};
    for (const SelfRow& row : counter_.rows) {
      if (share(row.weight) < least_share) break;
      const ThreadGroup& threads = profile_.threads[row.threads];
      const Function& function = profile_.functions[row.function];
      table.add_row({percent(row.weight), amount(row.weight), threads.comm.value_or("-"), number_or_dash(threads.pid),
                     file_cell(function), symbol_cell(function)});
      for (const auto& [inlined, weight] : row.inlined) {
        if (share(weight) < view_.pruning_share()) break;
        table.add_row({"", "", "", "", "",
                       fmt::format("  {} in {} [inlined]", percent(weight), profile_.functions[inlined].label)});
      }
    }
    write_table("Self: where the threads were", least_share, table);
  }

  void write_totals() {
    TextTable table{{{"total", right}, {unit(), right}, {"self", right}, {"file"}, {"symbol"}}};
    for (const FunctionRow& row : counter_.functions) {
      if (share(row.total) < view_.pruning_share()) break;
      const Function& function = profile_.functions[row.function];
      table.add_row({percent(row.total), amount(row.total), percent(row.self), file_cell(function),
                     symbol_cell(function, row.inlined)});
    }
    write_table("Total: each function with all that it called", view_.pruning_share(), table);
  }

  void write_lines() {
    TextTable table{{{"share", right}, {unit(), right}, {"line"}, {"symbol"}}};
    for (const auto& [key, weight] : counter_.lines) {
      if (share(weight) < view_.pruning_share()) break;
      const Function& function = profile_.functions[key.function];
      const auto line = key.source.line > 0
                            ? fmt::format("{}:{}", profile_.source_files[key.source.file], key.source.line)
                            : fmt::format("[no line in {}]", file_cell(function));
      table.add_row({percent(weight), amount(weight), line, symbol_cell(function)});
    }
    write_table("Self, by source line", view_.pruning_share(), table);
  }

  void write_tree(TreeDirection direction, std::string_view title) {
    const auto nodes = call_tree(profile_, counter_, view_.tree(direction, counter_));
    const auto margins = tree_margins(nodes);
    TextTable table{{{"total", right}, {unit(), right}, {"self", right}, {"function"}}};
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const TreeNode& node = nodes[i];
      const auto name = node.function ? profile_.functions[*node.function].label + (node.inlined ? " [inlined]" : "")
                                      : fmt::format("{} [thread]", profile_.comm_of(node.threads));
      const bool has_self = node.self.samples > 0 && (direction == TreeDirection::callees || node.depth == 0);
      table.add_row({percent(node.total), amount(node.total), has_self ? percent(node.self) : "", margins[i] + name});
    }
    write_table(title, view_.pruning_share(), table);
  }

  const Profile& profile_;
  const CounterProfile& counter_;
  const ReportView& view_;
  Writer& out_;
};

std::string change_text(std::int64_t change) { return (change < 0 ? "-" : "+") + percent_text(std::abs(change)); }

void write_side(std::string_view name, const Report& report, const CounterProfile& counter, Writer& out) {
  out.write(printable(fmt::format("{} {}: {}", name, report.path, counter_heading(counter))) + "\n");
  for (const auto& note : counter_notes(counter)) out.write(fmt::format("  {}\n", note));
  for (const auto& sentence : loss_sentences(report.profile.recording.losses))
    out.write(fmt::format("  {}\n", sentence));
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

}  // namespace

void write_report_text(const Profile& profile, const ReportView& view, Writer& out) {
  if (profile.counters.empty()) return;
  const Summary& recording = profile.recording;
  const auto losses = loss_sentences(recording.losses);
  out.write(fmt::format("Recorded {} in {} s{}\n", count_text(recording.samples, "samples"),
                        seconds_text(recording.last_time_ns.value_or(0) - recording.first_time_ns.value_or(0)),
                        losses.empty() ? "; nothing was lost" : ""));
  for (const auto& sentence : losses) out.write(fmt::format("  {}\n", sentence));
  for (const auto& counter : profile.counters) CounterText{profile, counter, view, out}.write();
  write_shortfalls(profile, "", out);
}

void write_diff_text(const Comparison& comparison, const ReportView& view, Writer& out) {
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

std::vector<std::string> report_caveats(const Profile& profile) {
  auto caveats = loss_sentences(profile.recording.losses);
  add_warnings(caveats, shortfall_sentences(profile.shortfalls));
  return caveats;
}

}  // namespace sonde
