#pragma once

#include <chrono>
#include <memory>

#include "host/formats/byte_source.hpp"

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

// The same bytes, with every read counted on `line`.
std::unique_ptr<ByteSource> with_progress(std::unique_ptr<ByteSource> source, std::shared_ptr<ProgressLine> line);

}  // namespace sonde
