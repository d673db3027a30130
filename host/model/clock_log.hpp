#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sonde {

// A question from the host and the device's answer. The four times are in the order in which they were read.
struct ClockTrip {
  std::uint64_t asked_ns = 0;
  std::uint64_t heard_ns = 0;  // These two are on the recording's clock.
  std::uint64_t answered_ns = 0;
  std::uint64_t returned_ns = 0;
};

// What a recording knows of its clock against those of the hosts that received it.
struct ClockLog {
  // One boot of one host.
  struct Host {
    std::string clock;
    std::int64_t wall_offset_ns = 0;  // Added to a time on that clock, gives the host's Unix time.
    std::vector<ClockTrip> trips;     // At least one. Each begins after the one before has ended, on both clocks.
  };

  std::vector<Host> hosts;
  std::uint64_t first_ns = UINT64_MAX;  // The span of its events and samples, on the recording's clock.
  std::uint64_t last_ns = 0;
};

}  // namespace sonde
