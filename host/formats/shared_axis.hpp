#pragma once

#include <queue>

#include "host/formats/clock_map.hpp"
#include "host/formats/input.hpp"

namespace sonde {

// Several inputs as one run of records, on a time axis whose 0 is the earliest record of any kind. A single input
// keeps its times.
class SharedAxis {
 public:
  static constexpr std::size_t most_inputs = 200;

  struct Source {
    std::string name;  // The path, as the user gave it.
    Input& input;
  };

  // What an input's place on the axis rests on.
  enum class Basis : std::uint8_t { alone, round_trips, other_host, wall_time };

  struct Member {
    Input& input;
    std::string label;  // Unique. It may be text from the device.
    Basis basis = Basis::alone;
    std::optional<std::uint64_t> bound_ns{};  // Against the host's clock, with round trips.
    std::optional<ClockMap> map{};
    std::uint64_t shift_ns = 0;  // Added to what the map gives, modulo 2^64.
  };

  struct Placed {
    std::size_t member = 0;
    Record record;  // With its times on the axis.
    std::uint64_t own_time_ns = 0;
    std::optional<std::uint64_t> bound_ns;
  };

  // Reads each input's first record. Throws if one cannot be placed.
  explicit SharedAxis(const std::vector<Source>& sources);

  const std::vector<Member>& members() const { return members_; }
  // Null at the end. It lasts until the next call, and its input stands at that record.
  const Placed* next();

 private:
  using Turn = std::pair<std::uint64_t, std::size_t>;  // A time, and a member.

  void place_members(const std::vector<Source>& sources);
  void label_members(const std::vector<Source>& sources);
  void start_at_zero();
  void queue(std::size_t member);

  std::vector<Member> members_;
  std::vector<const Record*> heads_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
  std::optional<Placed> placed_;
};

}  // namespace sonde
