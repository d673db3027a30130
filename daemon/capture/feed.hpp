#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "common/wire/frame.hpp"
#include "daemon/sources/kept_files.hpp"

namespace sonde {

// The frames of one recording, up to its End. It does no I/O of its own: its owner calls work() when woken, and
// take_frames() whenever the link or file can take more.
class Feed {
 public:
  virtual ~Feed() = default;

  // Takes in what the kernel has produced. Never waits for the link.
  virtual void work() = 0;
  // After work(): when to call it again even without a wake-up.
  virtual std::optional<std::chrono::milliseconds> work_in() { return std::nullopt; }
  // The next frames, numbered. May be empty; there is a wake-up when there are more.
  virtual std::vector<wire::Frame> take_frames() = 0;
  virtual void stop(const std::string& reason) = 0;
  // The End frame has been taken.
  virtual bool ended() const = 0;
  // After the end: the files that were mapped, if the request was to fetch them.
  virtual std::optional<KeptFiles> take_files() = 0;
  // Bytes of the budget that are left to the owner, for frames that it has taken and must keep.
  virtual std::size_t window() const = 0;
};

}  // namespace sonde
