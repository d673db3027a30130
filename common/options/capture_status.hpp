#pragma once

#include <chrono>

#include "common/wire/recording_writer.hpp"

namespace sonde {

// "7 events, 0 samples, 0 lost, 1.5 KiB", or with "3 events lost, 1 sample lost" in the middle.
std::string totals_text(const wire::RecordingWriter& writer);

// Tells the user on standard error how a capture is going: notices, a status line on a terminal, and a summary.
class CaptureStatus {
 public:
  CaptureStatus(std::string program, bool with_status_line);

  // After `frame` was written.
  void update(const wire::Frame& frame, const wire::RecordingWriter& writer);
  void say(const std::string& text);
  // Replaces the status line, though not too often.
  void show(const std::string& line);
  bool is_due() const;
  void finish(const wire::RecordingWriter& writer);
  // What to add to an error message about the frames that were saved.
  std::string abandon(const wire::RecordingWriter& writer);

 private:
  using Clock = std::chrono::steady_clock;
  void show_rate(const wire::RecordingWriter& writer);
  void put_status_line(std::string line);
  void erase_status_line();

  std::string program_;
  bool with_status_line_;
  bool status_line_shown_ = false;
  std::optional<Clock::time_point> started_;
  Clock::time_point last_shown_;
  std::uint64_t last_count_ = 0;
};

}  // namespace sonde
