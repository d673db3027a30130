#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace sonde {

// A line on standard error that appears only on a terminal, once the work has taken a while, and leaves no trace.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  void update(std::uint64_t done_bytes, std::optional<std::uint64_t> total_bytes);
  void show(const std::string& text);
  void clear();

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point next_update_;
  bool visible_ = false;
};

}  // namespace sonde
