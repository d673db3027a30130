#include "host/formats/clock_map.hpp"

#include <algorithm>
#include <cmath>

namespace sonde {
namespace {

std::int64_t most_drift_in(std::int64_t span_ns) {
  constexpr std::int64_t parts = 1'000'000 / ClockMap::most_drift_ppm;
  return (std::abs(span_ns) + parts - 1) / parts;
}

// Only a damaged time is later, and sums of such would overflow.
std::int64_t tame_time(std::uint64_t time_ns) {
  return static_cast<std::int64_t>(std::min(time_ns, std::uint64_t{1} << 60));
}

}  // namespace

ClockMap::ClockMap(const ClockLog::Host& host) {
  for (const ClockTrip& trip : host.trips) {
    const Range range{tame_time(trip.asked_ns), tame_time(trip.returned_ns)};
    points_.push_back({tame_time(trip.heard_ns), range});
    points_.push_back({tame_time(trip.answered_ns), range});
  }
  // A quick trip also tells much about its slow neighbours.
  auto narrowed = points_;
  for (std::size_t i = 1; i < narrowed.size(); ++i) steady_ = narrow(narrowed[i], narrowed[i - 1]) && steady_;
  for (std::size_t i = narrowed.size() - 1; i-- > 0;) steady_ = narrow(narrowed[i], narrowed[i + 1]) && steady_;
  std::int64_t host_ns = 0;
  for (std::size_t i = 0; i < points_.size(); ++i) {
    const Range range = narrowed[i].range;
    host_ns = std::max(host_ns, (range.earliest_ns + range.latest_ns) / 2);
    points_[i].host_ns = host_ns;
    if (steady_) points_[i].range = range;
  }
}

// False, with no change, if the two contradict each other.
bool ClockMap::narrow(Point& point, const Point& by) {
  const auto span_ns = point.time_ns - by.time_ns;
  const Range range{std::max(point.range.earliest_ns, by.range.earliest_ns + span_ns - most_drift_in(span_ns)),
                    std::min(point.range.latest_ns, by.range.latest_ns + span_ns + most_drift_in(span_ns))};
  if (range.earliest_ns > range.latest_ns) return false;
  point.range = range;
  return true;
}

ClockMap::Range ClockMap::reach_of(const Point& point, std::int64_t time_ns) const {
  const auto span_ns = time_ns - point.time_ns;
  const auto slack_ns = steady_ ? most_drift_in(span_ns) : std::abs(span_ns);
  return {point.range.earliest_ns + span_ns - slack_ns, point.range.latest_ns + span_ns + slack_ns};
}

ClockMap::Estimate ClockMap::at(std::uint64_t recorded_ns) const {
  const auto time_ns = tame_time(recorded_ns);
  const auto after = std::ranges::upper_bound(points_, time_ns, {}, &Point::time_ns);
  std::int64_t host_ns = 0;
  Range range;
  if (after == points_.begin() || after == points_.end()) {
    const Point& nearest = after == points_.begin() ? points_.front() : points_.back();
    host_ns = nearest.host_ns + (time_ns - nearest.time_ns);
    range = reach_of(nearest, time_ns);
  } else {
    const Point& before = *std::prev(after);
    const auto share =
        static_cast<double>(time_ns - before.time_ns) / static_cast<double>(after->time_ns - before.time_ns);
    const auto passed_ns = std::llround(share * static_cast<double>(after->host_ns - before.host_ns));
    host_ns = std::min<std::int64_t>(before.host_ns + passed_ns, after->host_ns);
    const Range one = reach_of(before, time_ns);
    const Range other = reach_of(*after, time_ns);
    range = steady_ ? Range{std::max(one.earliest_ns, other.earliest_ns), std::min(one.latest_ns, other.latest_ns)}
                    : Range{before.range.earliest_ns, after->range.latest_ns};
  }
  return {host_ns, static_cast<std::uint64_t>(std::max(host_ns - range.earliest_ns, range.latest_ns - host_ns))};
}

std::uint64_t ClockMap::bound_over(const ClockLog& log) const {
  const bool has_span = log.first_ns <= log.last_ns;
  const auto first_ns = has_span ? tame_time(log.first_ns) : points_.front().time_ns;
  const auto last_ns = has_span ? tame_time(log.last_ns) : points_.back().time_ns;
  const auto half_width = [](const Point& point) { return (point.range.latest_ns - point.range.earliest_ns + 1) / 2; };
  std::int64_t bound_ns = 0;
  for (std::size_t i = 1; i < points_.size(); ++i) {
    const Point& before = points_[i - 1];
    const Point& after = points_[i];
    if (after.time_ns < first_ns || before.time_ns > last_ns) continue;
    constexpr std::int64_t rounding_ns = 4;
    const auto drift_ns = most_drift_in(after.time_ns - before.time_ns) / 2 + rounding_ns;
    bound_ns = std::max(bound_ns, steady_ ? std::max(half_width(before), half_width(after)) + drift_ns
                                          : after.range.latest_ns - before.range.earliest_ns);
  }
  return std::max({static_cast<std::uint64_t>(bound_ns), at(static_cast<std::uint64_t>(first_ns)).bound_ns,
                   at(static_cast<std::uint64_t>(last_ns)).bound_ns});
}

const ClockLog::Host* main_host(const ClockLog& log) {
  const auto host = std::ranges::max_element(log.hosts, {}, [](const auto& each) { return each.trips.size(); });
  return host == log.hosts.end() ? nullptr : &*host;
}

}  // namespace sonde
