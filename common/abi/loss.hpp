#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/abi/stream.hpp"

namespace sonde {

// The numbers are part of the recording format.
enum class LossCause : std::uint8_t {
  ring_full = 1,        // The kernel's ring overflowed.
  nested_writers = 2,   // Interrupts lapped the ring while an event was being written.
  throttled = 3,        // The kernel paused a counter that fired too often.
  driver = 4,           // The PMU driver dropped samples.
  spool_full = 5,       // sonded's memory budget was spent: the link or the host was too slow.
  damage = 6,           // The file is damaged.
  size_limit = 7,       // The file had reached --max-size.
  cpu_hotplug = 8,      // The CPU came online and was not yet being sampled.
  no_ring = 9,          // The kernel had no memory for this CPU's ring.
  silent_counter = 10,  // The counter ran, but its interrupt never came.
};

// How many were lost of one unit.
struct LossFigure {
  StreamType type;
  std::uint64_t count = 0;  // Of the gaps that have one.
  bool exact = true;        // All have.

  // "1 event", "at least 3 samples", "an unknown number of stack copies".
  std::string text() const;
};

// Events, samples and stack copies do not add up, so each has its own figure.
class LossFigures {
 public:
  // Kinds that nothing declares share their type, but not their figure.
  void add(StreamKind source, const StreamType& type, std::optional<std::uint64_t> count);

  const std::map<StreamKind, LossFigure>& by_source() const { return figures_; }
  // Empty if nothing was lost.
  std::vector<std::string> texts() const;

 private:
  std::map<StreamKind, LossFigure> figures_;
};

}  // namespace sonde
