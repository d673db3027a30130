#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/output/wording.hpp"

namespace sonde {

// Counts what an export had to leave out or change.
class ExportNotes {
 public:
  // Both are literals: {"samples", "left out: trace.dat holds only events"}.
  void count(std::string_view plural, std::string_view what, std::uint64_t number = 1) {
    if (number != 0) counts_[{plural, what}] += number;
  }

  void append_to(std::vector<std::string>& warnings) const {
    for (const auto& [key, number] : counts_)
      warnings.push_back(count_text(number, key.first).append(" ").append(key.second));
  }

 private:
  std::map<std::pair<std::string_view, std::string_view>, std::uint64_t> counts_;
};

}  // namespace sonde
