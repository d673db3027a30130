#pragma once

#include <algorithm>
#include <string>

#include "common/wire/frame.hpp"

// Round trips that tie a recording's clock to the host's. docs/format.md is the reference.
namespace sonde::wire {

// Only after a Request or a Resume.
struct AskTime {
  static constexpr auto type = FrameType::ask_time;
  std::uint64_t number = 0;

  void serialize(auto& archive, std::uint32_t) { archive(number); }
};

struct TimeAnswer {
  static constexpr auto type = FrameType::time_answer;
  std::uint64_t number = 0;
  std::uint64_t heard_ns = 0;
  std::uint64_t answered_ns = 0;
  std::uint64_t room = 0;  // The bytes that all RoundTrips together may take in the file.

  void serialize(auto& archive, std::uint32_t) { archive(number, heard_ns, answered_ns, room); }
};

// The host adds these to the file. The four times are in the order in which they were read.
struct RoundTrip {
  static constexpr auto type = FrameType::round_trip;
  // What a recording with that --max-size, or 0 for none, leaves free for them.
  static std::uint64_t room_within(std::uint64_t max_size) {
    return max_size == 0 ? UINT64_MAX : std::max<std::uint64_t>(max_size / 256, 512);
  }

  std::string host_clock;  // Equal names are one clock.
  std::uint64_t asked_ns = 0;
  std::uint64_t heard_ns = 0;  // These two are on the recording's clock.
  std::uint64_t answered_ns = 0;
  std::uint64_t returned_ns = 0;
  std::int64_t wall_ns = 0;  // The host's Unix time at returned_ns.

  void serialize(auto& archive, std::uint32_t) {
    archive(host_clock, asked_ns, heard_ns, answered_ns, returned_ns, wall_ns);
  }
};

}  // namespace sonde::wire
