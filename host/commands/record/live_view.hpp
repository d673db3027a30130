#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>

#include "host/commands/replay/replay.hpp"
#include "host/formats/byte_source.hpp"

namespace sonde {

// Carries a recording's bytes from the link to a reader on another thread, so that a slow terminal does not slow the
// link. A reader that falls further behind than `capacity` does.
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

// Prints a recording as it arrives, with the same reader and printer as `replay`, on a thread of their own.
class LiveView {
 public:
  // `on_leaving` is called from that thread if nobody is watching any more, as after `| head`.
  LiveView(const ReplayOptions& options, std::function<void()> on_leaving);
  ~LiveView() { feed_.close(); }

  void write(ByteView bytes) { feed_.write(bytes); }
  // The first `size` bytes of a file.
  void write_file(const std::string& path, std::uint64_t size);
  // Waits until all is printed, and returns the reader's warnings.
  std::vector<std::string> finish();

 private:
  std::vector<std::string> show(const ReplayOptions& options);

  std::function<void()> on_leaving_;
  LiveFeed feed_;
  std::future<std::vector<std::string>> warnings_;
};

}  // namespace sonde
