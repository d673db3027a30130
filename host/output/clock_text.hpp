#pragma once

#include "host/formats/shared_axis.hpp"

// How well a recording's times are known on the host's clock, in the same words for every command.
namespace sonde {

// A recording against the host that measured it most often.
struct HostClockFacts {
  std::string clock;
  std::int64_t offset_ns = 0;  // At its first event.
  std::uint64_t bound_ns = 0;
  std::size_t round_trips = 0;
  bool steady = true;
};
std::optional<HostClockFacts> host_clock_facts(const ClockLog& log);
// "+12.000345 s to the host's clock, within 0.000612 s by 14 round trips".
std::string host_clock_text(const HostClockFacts& facts);

// "0.000612 s", rounded up.
std::string bound_text(std::uint64_t bound_ns);
// "within 0.000612 s of the host's clock", or "NO BOUND: " and why.
std::string placement_text(const SharedAxis::Member& member);
// The largest sum of two members' bounds. Nothing if one has none.
std::optional<std::uint64_t> pair_bound_ns(const SharedAxis& axis);
// One for each member that has no bound, or a wide one for an unsteady clock.
std::vector<std::string> axis_warnings(const SharedAxis& axis);

}  // namespace sonde
