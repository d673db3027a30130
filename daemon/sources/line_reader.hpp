#pragma once

#include <string>

#include "common/base/file.hpp"

namespace sonde {

// Reads a long file of /proc in pieces that end with a line, so that it is never held whole.
class LineReader {
 public:
  explicit LineReader(const std::string& path);

  bool opened() const { return static_cast<bool>(file_); }
  // What it gave may not be all.
  bool has_failed() const { return has_failed_; }
  // About `size` bytes of whole lines. Empty at the end, and if the file cannot be read.
  std::string next_lines(std::size_t size);

 private:
  File file_;
  std::string partial_line_;
  bool has_failed_ = false;
};

// Of lines that read "NAME: VALUE". Empty if there is none.
std::string_view value_in(std::string_view lines, std::string_view name);

}  // namespace sonde
