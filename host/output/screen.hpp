#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/output/table.hpp"

// Making text fit a terminal. Widths are in bytes, of which a character takes at least as many as it takes columns.
namespace sonde {

// The most that an analysis prints unless it is asked for more, with its warnings.
constexpr std::size_t screen_lines = 50;
// For a file or a pipe, whose text must not depend on a window.
constexpr std::size_t usual_screen_width = 100;
constexpr std::size_t unlimited_width = SIZE_MAX / 2;

// That of the terminal on standard output, but at least 80.
std::size_t screen_width();

// The text, made printable, with "..." in place of its middle if it is wider.
std::string fitted(std::string_view text, std::size_t width);

// A table whose last column gets the width that the others leave.
class FittedTable {
 public:
  FittedTable(std::vector<TextTable::Column> columns, std::size_t width);

  // The margin goes before the last cell, and is never cut.
  void add_row(std::vector<std::string> cells, std::string margin = {});
  std::size_t lines() const { return 1 + rows_.size(); }
  // For the last column, with the rows so far.
  std::size_t room() const;
  void write(Writer& out) const;

 private:
  static constexpr std::size_t least_room = 16;

  std::vector<TextTable::Column> columns_;
  std::size_t width_;
  std::vector<std::size_t> widths_;
  std::vector<std::pair<std::vector<std::string>, std::string>> rows_;
};

// The short names in one output. A second function with the same short name gets " #2" after it, and so on.
class ShortNames {
 public:
  const std::string& of(const std::string& full_name);

 private:
  std::map<std::string, std::string> by_full_name_;
  std::map<std::string, std::size_t> uses_;
};

}  // namespace sonde
