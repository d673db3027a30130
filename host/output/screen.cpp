#include "host/output/screen.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/text.hpp"
#include "host/output/short_name.hpp"

namespace sonde {

std::size_t screen_width() {
  winsize size{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return usual_screen_width;
  return std::max<std::size_t>(size.ws_col, 80);
}

std::string fitted(std::string_view text, std::size_t width) {
  constexpr std::string_view gap = "...";
  std::string whole = printable(text);
  if (whole.size() <= width) return whole;
  // The end of a name or a path tells the most.
  const std::size_t kept = width - std::min(width, gap.size());
  std::size_t from = kept / 3;
  std::size_t to = whole.size() - (kept - from);
  const auto is_within_character = [&](std::size_t at) { return (whole[at] & 0xc0) == 0x80; };
  while (from > 0 && is_within_character(from)) --from;
  while (to < whole.size() && is_within_character(to)) ++to;
  return whole.replace(from, to - from, gap);
}

FittedTable::FittedTable(std::vector<TextTable::Column> columns, std::size_t width)
    : columns_{std::move(columns)}, width_{width} {
  for (const auto& column : columns_) widths_.push_back(column.heading.size());
  widths_.pop_back();
}

void FittedTable::add_row(std::vector<std::string> cells, std::string margin) {
  for (std::size_t i = 0; i < widths_.size(); ++i) widths_[i] = std::max(widths_[i], printable(cells.at(i)).size());
  rows_.emplace_back(std::move(cells), std::move(margin));
}

std::size_t FittedTable::room() const {
  std::size_t used = 0;
  for (const auto width : widths_) used += width + 2;
  return std::max(width_, used + least_room) - used;
}

void FittedTable::write(Writer& out) const {
  TextTable table{columns_};
  const auto width = room();
  for (auto [cells, margin] : rows_) {
    cells.back() = margin + fitted(cells.back(), std::max(width, margin.size() + least_room) - margin.size());
    table.add_row(std::move(cells));
  }
  table.write(out);
}

const std::string& ShortNames::of(const std::string& full_name) {
  const auto [known, is_new] = by_full_name_.try_emplace(full_name);
  std::string& name = known->second;
  if (is_new) {
    name = short_name(full_name);
    if (const auto use = ++uses_[name]; use > 1) name += " #" + std::to_string(use);
  }
  return name;
}

}  // namespace sonde
