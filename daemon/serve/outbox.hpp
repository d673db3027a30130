#pragma once

#include <deque>

#include "common/wire/frame.hpp"

namespace sonde {

// Numbered frames, from when they are made until the host has them safely.
class Outbox {
 public:
  void add(wire::Frame frame);
  // The next frame that the present link has not carried, if any. It lasts until the next call of any method.
  const wire::Frame* take_unsent();
  // Both throw if `sequence` is beyond what was made.
  void acknowledge(std::uint64_t sequence);
  // A new link begins after `sequence`, or with the oldest frame that is left.
  void rewind(std::uint64_t sequence);

  bool all_sent() const { return sent_ == frames_.size(); }
  std::uint64_t acknowledged() const { return last_sequence_ - frames_.size(); }
  // In bytes of memory.
  std::size_t size() const { return size_; }

 private:
  // How many of the kept frames are numbered up to `sequence`.
  std::size_t count_through(std::uint64_t sequence) const;

  std::deque<wire::Frame> frames_;
  std::size_t sent_ = 0;
  std::size_t size_ = 0;
  std::uint64_t last_sequence_ = 0;
};

}  // namespace sonde
