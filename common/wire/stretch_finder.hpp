#pragma once

#include "common/wire/messages.hpp"

namespace sonde::wire {

// Finds the stretches of a file that a reader of a window may pass over. docs/format.md has the rules.
class StretchFinder {
 public:
  // What one takes in the index.
  static constexpr std::size_t stored_size = 40;
  // Beyond this, neighbours are joined and the shortest dropped.
  static constexpr std::size_t most_stretches = 32768;

  // Takes each frame as it is stored, and the offset just after it.
  void add(const Frame& frame, std::uint64_t end, std::span<const StreamType> declared);
  // As many as fit in `room` bytes, in the file's order.
  std::vector<BulkStretch> list(std::uint64_t room) const;

 private:
  enum class Role : std::uint8_t { passable, needed, maybe_late };

  Role take(const Frame& frame, std::span<const StreamType> declared);
  void close_stretch();
  void thin_out();
  std::uint64_t full_size() const { return 64 * least_size_; }

  std::vector<BulkStretch> stretches_;
  BulkStretch open_;  // It ends with the last frame, and may be empty.
  std::uint64_t least_size_ = 4 << 10;
};

}  // namespace sonde::wire
