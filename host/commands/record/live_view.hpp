#pragma once

#include <future>

#include "host/commands/replay/replay.hpp"
#include "host/remote/live_feed.hpp"

namespace sonde {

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
