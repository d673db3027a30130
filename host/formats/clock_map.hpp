#pragma once

#include <vector>

#include "host/model/device.hpp"

namespace sonde {

// From a recording's clock to a host's, by their round trips.
//
// Both of the device's readings in a trip happened between the host's two, however the delay was split. With a limit on
// the drift, each trip also bounds the host's time at every other instant, by a range that widens with the distance.
// The estimate is the middle of what all trips allow at each reading, and linear in between.
class ClockMap {
 public:
  // How far the two clocks' rates are taken to differ at most.
  static constexpr std::int64_t most_drift_ppm = 500;

  struct Estimate {
    std::int64_t host_ns = 0;  // Never falls as the recording's time rises.
    std::uint64_t bound_ns = 0;
  };

  explicit ClockMap(const ClockLog::Host& host);

  Estimate at(std::uint64_t recorded_ns) const;
  // No time of the log's span has a larger bound.
  std::uint64_t bound_over(const ClockLog& log) const;
  // False if the trips prove more drift, or a step. The bounds then rest on the order of the trips alone.
  bool is_steady() const { return steady_; }

 private:
  // The host's times between which an instant lies.
  struct Range {
    std::int64_t earliest_ns = 0;
    std::int64_t latest_ns = 0;
  };
  struct Point {
    std::int64_t time_ns = 0;
    Range range;
    std::int64_t host_ns = 0;
  };

  static bool narrow(Point& point, const Point& by);
  Range reach_of(const Point& point, std::int64_t time_ns) const;

  std::vector<Point> points_;
  bool steady_ = true;
};

// The host that measured it most often, or null.
const ClockLog::Host* main_host(const ClockLog& log);

}  // namespace sonde
