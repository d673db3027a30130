#include "common/base/text.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>

#include "host/commands/report/overview.hpp"
#include "host/commands/report/text_parts.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

constexpr auto right = TextTable::Align::right;
constexpr std::size_t widest_name = 24;  // Of a process or a file.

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

// The rows of the tables of processes, functions and paths.
using TableRows = std::array<std::size_t, 3>;

// Functions get the most, and what one table does not want goes to the others.
TableRows share_rows(const TableRows& wanted, std::size_t rows) {
  constexpr auto turns = std::to_array<std::size_t>({0, 1, 2, 0, 1, 2, 0, 1, 2, 1, 0, 1, 2, 1});
  TableRows given{};
  for (std::size_t turn = 0; rows > 0 && given != wanted; ++turn) {
    const std::size_t table = turns[turn % turns.size()];
    if (given[table] == wanted[table]) continue;
    ++given[table];
    --rows;
  }
  return given;
}

class CounterText {
 public:
  CounterText(const Profile& profile, const CounterProfile& counter, ReportText& text)
      : profile_{profile}, counter_{counter}, text_{text}, view_{text.view()}, least_{view_.least_of(counter)} {}

  // On a screen, it takes no more than `lines`.
  void write(std::size_t lines) {
    auto notes = weight_notes(counter_);
    if (auto note = stacks_note(counter_, view_.all); note && !view_.fits_screen()) notes.push_back(std::move(*note));
    text_.write_line(heading_with_idle(counter_));
    for (const auto& note : notes) text_.write_line("  " + note);
    if (counter_.stacks.empty()) return;
    if (view_.lines) write_lines();
    if (view_.callers) write_tree(TreeDirection::callers, "Callers: below each function, what called it");
    if (view_.callees) write_tree(TreeDirection::callees, "Callees: below each function, what it called");
    if (view_.has_overview()) write_overview(lines - std::min(lines, 1 + notes.size()));
  }

 private:
  std::string percent(const Weight& weight) const {
    return percent_text(share_of(weight.amount, counter_.weight.amount));
  }
  std::string unit() const { return counter_.timed ? "seconds" : counter_.by_period ? "events" : "samples"; }
  std::string amount(const Weight& weight) const {
    if (counter_.timed) return seconds_text(weight.amount);
    return counter_.by_period ? weight_text(weight.amount, counter_.unit) : std::to_string(weight.samples);
  }
  std::string owner_heading() const { return view_.by_thread ? "thread" : "process"; }

  std::string file_cell(const Function& function, std::size_t width = widest_name) const {
    std::string file = function.file.value_or("-");
    if (!view_.full_names) file = file == "[kernel.kallsyms]" ? "[kernel]" : file.substr(file.rfind('/') + 1);
    return text_.cell(file + (function.deleted ? " (deleted)" : ""), width);
  }

  std::string symbol_cell(const Function& function, bool inlined = false) {
    // The label of such code is only its file.
    if (function.reason && function.label.ends_with(']')) {
      return fmt::format("[unknown: {}]", describe(*function.reason).name);
    }
    return text_.name(function.label) + (inlined ? " [inlined]" : "") + (function.unverified ? " [unverified]" : "");
  }

  std::string owner_cell(const OwnerRow& owner, std::size_t width = widest_name) const {
    const auto name = text_.cell(owner.name, width);
    return view_.by_thread ? fmt::format("{} ({})", name, number_or_dash(owner.pids.front())) : name;
  }

  // How many of the rows, which are largest first, the user has asked for.
  template <class Row, class WeightOf>
  std::size_t wanted_of(const std::vector<Row>& rows, WeightOf weight_of) const {
    const auto end = std::ranges::find_if(
        rows, [&](const Weight& each) { return each.amount < least_; }, weight_of);
    return std::min(static_cast<std::size_t>(end - rows.begin()), view_.rows.value_or(SIZE_MAX));
  }

  template <class Row>
  static Weight sum_from(const std::vector<Row>& rows, std::size_t first) {
    Weight sum;
    for (const Row& row : std::span{rows}.subspan(first)) sum += row.weight;
    return sum;
  }

  void write_overview(std::size_t lines) {
    const auto least_path = std::max(least_, least_amount(ReportView::usual_least_share, counter_.listed().amount));
    const Overview overview{profile_, counter_, view_.by_thread, least_path};
    const auto& symbols = overview.symbols();
    // Without callers, the paths would only repeat the functions.
    const bool has_callers =
        std::ranges::any_of(counter_.functions, [](const FunctionRow& row) { return row.self != row.total; });
    TableRows rows{wanted_of(overview.owners(), &OwnerRow::weight), wanted_of(symbols, &SymbolRow::weight),
                   has_callers ? overview.paths(view_.rows.value_or(SIZE_MAX)).size() : 0};
    if (view_.fits_screen()) {
      // However thin the samples are spread, the largest are the answer.
      rows[0] = std::max(rows[0], std::min<std::size_t>(overview.owners().size(), 5));
      rows[1] = std::max(rows[1], std::min<std::size_t>(symbols.size(), 10));
      // From here on these count lines, with the inlined parts and the rows for the rest.
      for (const SymbolRow& row : std::span{symbols}.first(rows[1])) rows[1] += inlined_shown(row);
      rows[0] += rows[0] < overview.owners().size() ? 1U : 0U;
      rows[1] += 1;
      const std::size_t headings = rows[2] > 0 ? 6 : 4;
      rows = share_rows(rows, lines - std::min(lines, headings));
    }
    write_owners(overview, rows[0]);
    write_symbols(overview, rows[1]);
    if (rows[2] > 0) write_paths(overview, rows[2]);
    if (has_callers && !view_.fits_screen()) write_totals();
  }

  void write_owners(const Overview& overview, std::size_t rows) {
    const auto& owners = overview.owners();
    const std::size_t shown = rows - (view_.fits_screen() && rows > 0 && rows < owners.size() ? 1 : 0);
    auto table = text_.table({{"share", right}, {unit(), right}, {"pid", right}, {owner_heading()}});
    for (const OwnerRow& owner : std::span{owners}.first(shown)) {
      const auto pids = owner.pids.size() > 1 ? count_text(owner.pids.size(), "pids") : number_or_dash(owner.pids[0]);
      table.add_row({percent(owner.weight), amount(owner.weight), pids, owner.name + threads_text(owner)});
    }
    if (shown < owners.size()) {
      const Weight rest = sum_from(owners, shown);
      table.add_row({percent(rest), amount(rest), "", fmt::format("and {} more", owners.size() - shown)});
    }
    text_.write_table(table);
  }

  // ": audio 3.00%, storage 1.00%", unless all its threads have its own name.
  std::string threads_text(const OwnerRow& owner) const {
    const auto& threads = owner.threads;
    if (threads.size() == 1 && threads[0].what == owner.name) return "";
    const std::size_t room_for_the_rest = 40 + owner.name.size();  // The figures, and the count of further threads.
    std::string text;
    std::size_t listed = 0;
    for (; listed < threads.size(); ++listed) {
      const auto next =
          fmt::format("{}{} {}", listed == 0 ? "" : ", ", threads[listed].what, percent(threads[listed].weight));
      if (listed > 0 && text.size() + next.size() + room_for_the_rest > view_.width) break;
      text += next;
    }
    return fmt::format("  ({}{})", text,
                       listed < threads.size() ? fmt::format(", {} more", threads.size() - listed) : "");
  }

  // A screen has room only for an inlined part that is most of its function.
  std::size_t inlined_shown(const SymbolRow& row) const {
    const auto wanted = wanted_of(row.inlined, &Weighed<std::uint32_t>::weight);
    if (!view_.fits_screen() || wanted == 0) return wanted;
    return row.inlined[0].weight.amount > row.weight.amount / 2 ? 1 : 0;
  }

  // Processes and files give way to the functions' names.
  void write_symbols(const Overview& overview, std::size_t rows) {
    for (std::size_t width = widest_name;; width -= 4) {
      const auto [table, longest] = symbol_table(overview, rows, width);
      if (longest <= table.room() || width <= widest_name / 2) return text_.write_table(table);
    }
  }

  // With the length of its longest function.
  std::pair<FittedTable, std::size_t> symbol_table(const Overview& overview, std::size_t rows, std::size_t name_width) {
    const auto& symbols = overview.symbols();
    auto table = text_.table({{"self", right},
                              {"total", right},
                              {unit(), right},
                              {owner_heading()},
                              {"file"},
                              {counter_.timed ? "waited in" : "function"}});
    std::size_t shown = 0;
    std::size_t longest = 0;
    const auto has_room = [&] { return view_.fits_screen() ? table.lines() < rows : shown < rows; };
    while (shown < symbols.size() && has_room()) {
      const SymbolRow& row = symbols[shown++];
      const Function& function = profile_.functions[row.function];
      const auto others = row.owners.size() > 1 ? fmt::format(" +{}", row.owners.size() - 1) : "";
      const auto name = symbol_cell(function);
      longest = std::max(longest, name.size());
      table.add_row({percent(row.weight), percent(row.total), amount(row.weight),
                     owner_cell(overview.owners()[row.owners[0].what], name_width) + others,
                     file_cell(function, name_width), name});
      for (const auto& [inlined, weight] : std::span{row.inlined}.first(inlined_shown(row))) {
        if (view_.fits_screen() && !has_room()) break;
        table.add_row({"", "", "", "", "", text_.name(profile_.functions[inlined].label) + " [inlined]"},
                      fmt::format("  {} in ", percent(weight)));
      }
    }
    if (shown < symbols.size()) {
      const Weight rest = sum_from(symbols, shown);
      table.add_row({percent(rest), "", amount(rest), "", "", fmt::format("and {} more", symbols.size() - shown)});
    }
    return {std::move(table), longest};
  }

  std::string path_text(const PathRow& row, std::size_t room) {
    std::vector<const Function*> functions;
    functions.reserve(row.functions.size());
    for (const auto function : row.functions) functions.push_back(&profile_.functions[function]);
    const std::string ending = row.is_rest ? "  (rest)" : "";
    return text_.path(functions, room - ending.size()) + ending;
  }

  void write_paths(const Overview& overview, std::size_t most) {
    const auto paths = overview.paths(most);
    const auto table_of = [&](const auto& text_of) {
      auto table = text_.table({{"share", right}, {owner_heading()}, {"function < its callers"}});
      for (const PathRow& row : paths) {
        table.add_row({percent(row.weight), owner_cell(overview.owners()[row.owner]), text_of(row)});
      }
      return table;
    };
    const auto room = table_of([](const PathRow&) { return std::string{}; }).room();
    text_.write_table(table_of([&](const PathRow& row) { return path_text(row, room); }));
  }

  void write_titled(std::string_view title, const FittedTable& table) {
    const auto least_share =
        view_.least_share.value_or(std::min(share_of(least_, counter_.weight.amount), ReportView::usual_least_share));
    const auto pruning =
        least_share > 0 ? fmt::format(" (from {} up; see --min-percent)", percent_text(least_share)) : "";
    text_.write_table(table, fmt::format("{}{}", title, pruning));
  }

  void write_totals() {
    auto table = text_.table({{"total", right}, {unit(), right}, {"self", right}, {"file"}, {"function"}});
    for (const FunctionRow& row :
         std::span{counter_.functions}.first(wanted_of(counter_.functions, &FunctionRow::total))) {
      const Function& function = profile_.functions[row.function];
      table.add_row({percent(row.total), amount(row.total), percent(row.self), file_cell(function),
                     symbol_cell(function, row.inlined)});
    }
    write_titled("Total: each function with all that it called", table);
  }

  void write_lines() {
    auto table = text_.table({{"share", right}, {unit(), right}, {"line"}, {"function"}});
    for (const auto& [key, weight] :
         std::span{counter_.lines}.first(wanted_of(counter_.lines, &Weighed<LineKey>::weight))) {
      const Function& function = profile_.functions[key.function];
      const auto line = key.source.line > 0
                            ? fmt::format("{}:{}", profile_.source_files[key.source.file], key.source.line)
                            : fmt::format("[no line in {}]", file_cell(function));
      table.add_row({percent(weight), amount(weight), text_.cell(line, std::min<std::size_t>(view_.width * 2 / 5, 48)),
                     symbol_cell(function)});
    }
    write_titled("Self, by source line", table);
  }

  void write_tree(TreeDirection direction, std::string_view title) {
    const auto nodes = call_tree(profile_, counter_, view_.tree(direction, counter_));
    const auto margins = tree_margins(nodes);
    auto table = text_.table({{"total", right}, {unit(), right}, {"self", right}, {"function"}});
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const TreeNode& node = nodes[i];
      const auto name = node.function
                            ? text_.name(profile_.functions[*node.function].label) + (node.inlined ? " [inlined]" : "")
                            : fmt::format("{} [thread]", profile_.comm_of(node.threads));
      const bool has_self = node.self.samples > 0 && (direction == TreeDirection::callees || node.depth == 0);
      table.add_row({percent(node.total), amount(node.total), has_self ? percent(node.self) : "", name}, margins[i]);
    }
    write_titled(title, table);
  }

  const Profile& profile_;
  const CounterProfile& counter_;
  ReportText& text_;
  const ReportView& view_;
  std::uint64_t least_;  // Smaller rows are left out.
};

}  // namespace

void write_report_text(const Profile& profile, const ReportView& view, Writer& out) {
  if (profile.counters.empty()) return;
  ReportText text{view, out};
  const Summary& recording = profile.recording;
  text.write_line(fmt::format("Recorded {} in {} s; {}", count_text(recording.samples, "samples"),
                              seconds_text(recording.last_time_ns.value_or(0) - recording.first_time_ns.value_or(0)),
                              losses_clause(recording.losses)));
  if (view.all) {
    for (const auto& sentence : loss_sentences(recording.losses)) text.write_line("  " + sentence);
  }

  const auto shown = view.shown(profile.counters);
  std::vector<std::string> ending;
  if (view.fits_screen()) {
    std::vector<std::string> further;
    for (const auto& counter : std::span{profile.counters}.subspan(shown.size())) further.push_back(counter.name);
    ending.emplace_back();
    if (!further.empty()) ending.push_back(further_counters_line(further));
    ending.emplace_back("More: --all, --rows N, --threads, --full-names, --callers, --callees, --html OUT");
  }
  for (std::size_t i = 0; i < shown.size(); ++i) {
    if (i > 0) text.write_line();
    const std::size_t lines = text.lines_left() - std::min(text.lines_left(), ending.size());
    CounterText{profile, shown[i], text}.write(lines / (shown.size() - i));
  }
  for (const auto& line : ending) text.write_line(line);
  if (view.all) text.write_shortfalls(profile, "");
}

}  // namespace sonde
