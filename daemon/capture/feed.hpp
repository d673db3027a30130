#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "common/wire/frame.hpp"
#include "daemon/sources/kept_files.hpp"

namespace sonde {

// The frames of one recording, up to its End. It records by itself, on the event loop, and never waits for its owner,
// who calls take_frames() whenever the link or file can take more.
class Feed {
 public:
  // They are called from the event loop, never from within a call to the feed, and may destroy it.
  struct Handlers {
    std::function<void()> on_frames;  // There may be some to take.
    std::function<void(const std::string& reason)> on_failure;
  };

  virtual ~Feed() = default;

  // The next frames, numbered. If there are none, on_frames will tell of more. Throws if the recording fails here.
  virtual std::vector<wire::Frame> take_frames() = 0;
  virtual void stop(const std::string& reason) = 0;
  // Whether the owner would destroy it to make room for the next request.
  virtual void offer_way(bool) {}
  // The End frame has been taken.
  virtual bool ended() const = 0;
  // After the end: the files that were mapped, if the request was to fetch them.
  virtual std::optional<KeptFiles> take_files() = 0;
  // Bytes of the budget that are left to the owner, for frames that it has taken and must keep.
  virtual std::size_t window() const = 0;
};

}  // namespace sonde
