#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

#include "host/formats/byte_source.hpp"

namespace sonde {

// Carries a recording's bytes from the capture to a reader on another thread, so that a slow terminal does not slow the
// capture. A reader that falls further behind than `capacity` does.
class LiveFeed {
 public:
  static constexpr std::size_t capacity = std::size_t{256} << 20;

  void write(ByteView bytes);
  // From either side: nothing more will be written, or read.
  void close();
  // The reading end. It calls `before_waiting` when it has caught up.
  std::unique_ptr<ByteSource> source(std::function<void()> before_waiting);

 private:
  class Reader;
  std::optional<Bytes> take(const std::function<void()>& before_waiting);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Bytes> chunks_;
  std::size_t size_ = 0;
  bool closed_ = false;
};

}  // namespace sonde
