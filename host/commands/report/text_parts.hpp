#pragma once

#include "host/commands/report/output.hpp"

// What the texts of a report and of a comparison share.
namespace sonde {

// Writes lines and names that fit the view, and keeps count of the screen's lines.
class ReportText {
 public:
  // Keeps the references.
  ReportText(const ReportView& view, Writer& out) : view_{view}, out_{out} {}

  const ReportView& view() const { return view_; }
  // What is left of the screen.
  std::size_t lines_left() const { return view_.height - std::min(view_.height, lines_); }

  void write_line(std::string_view text = {});
  FittedTable table(std::vector<TextTable::Column> columns) const { return {std::move(columns), names_width()}; }
  // After an empty line, and the title if there is one.
  void write_table(const FittedTable& table, std::string_view title = {});
  // In full, with the paths on this machine.
  void write_shortfalls(const Profile& profile, std::string_view heading_suffix);

  // Only for names that will be shown, since those that look alike are numbered as they come.
  std::string name(const std::string& label) { return view_.full_names ? label : short_names_.of(label); }
  // "mix < decode_frame < main", with as many of the functions as there is room for.
  std::string path(const std::vector<const Function*>& functions, std::size_t room);
  // As fitted(), unless the view has full names.
  std::string cell(std::string_view text, std::size_t width) const {
    return view_.full_names ? std::string{text} : fitted(text, width);
  }

 private:
  std::size_t names_width() const { return view_.full_names ? unlimited_width : view_.width; }

  const ReportView& view_;
  Writer& out_;
  ShortNames short_names_;
  std::size_t lines_ = 0;
};

// "nothing was lost", or "lost 12 events, 3 samples".
std::string losses_clause(const LossTally& losses);
// counter_heading(), and how much of that was idle.
std::string heading_with_idle(const CounterProfile& counter);
// How to read its shares.
std::vector<std::string> weight_notes(const CounterProfile& counter);
// How many of its stacks are whole, if any were unwound.
std::optional<std::string> stacks_note(const CounterProfile& counter, bool with_methods);
// For the counters that a screen has no room for.
std::string further_counters_line(const std::vector<std::string>& names);

}  // namespace sonde
