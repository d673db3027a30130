#pragma once

#include <chrono>
#include <string>

namespace sonde {

// A line on standard error that appears only on a terminal, once the work has taken a while, and leaves no trace.
class StatusLine {
 public:
  StatusLine();
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { clear(); }

  // Whether show() would show anything now.
  bool is_due() const { return Clock::now() >= next_update_; }
  void show(const std::string& text);
  void clear();

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point next_update_;
  bool visible_ = false;
};

}  // namespace sonde
