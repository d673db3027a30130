#include "host/formats/sonde/clock.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/messages.hpp"
#include "host/formats/sonde/frames.hpp"

namespace sonde {
namespace {

constexpr std::size_t most_host_clocks = 16;
constexpr std::size_t longest_clock_name = 128;
constexpr std::size_t most_trips_of_a_host = std::size_t{1} << 22;
// 36 years since a boot. Sums of a few such times cannot overflow.
constexpr std::uint64_t latest_trip_ns = std::uint64_t{1} << 60;

}  // namespace

bool add_round_trip(const wire::RoundTrip& trip, ClockLog& log) {
  if (trip.asked_ns > trip.returned_ns || trip.heard_ns > trip.answered_ns) return false;
  if (std::max(trip.returned_ns, trip.answered_ns) > latest_trip_ns) return false;
  auto host = std::ranges::find(log.hosts, trip.host_clock, &ClockLog::Host::clock);
  if (host == log.hosts.end()) {
    if (log.hosts.size() == most_host_clocks || trip.host_clock.size() > longest_clock_name) return false;
    const auto wall_offset_ns = static_cast<std::int64_t>(static_cast<std::uint64_t>(trip.wall_ns) - trip.returned_ns);
    host = log.hosts.insert(host, {trip.host_clock, wall_offset_ns, {}});
  } else if (const ClockTrip& last = host->trips.back(); trip.asked_ns < last.returned_ns ||
                                                         trip.heard_ns < last.answered_ns ||
                                                         host->trips.size() == most_trips_of_a_host) {
    return false;
  }
  host->trips.push_back({trip.asked_ns, trip.heard_ns, trip.answered_ns, trip.returned_ns});
  return true;
}

bool add_to_clock_log(const wire::Frame& frame, ClockLog& log) {
  if (const auto block = wire::decode<wire::BlockHeader>(frame); block && block->count != 0) {
    log.first_ns = std::min(log.first_ns, block->first_ns);
    log.last_ns = std::max(log.last_ns, block->last_ns);
  }
  if (frame.type != wire::FrameType::round_trip) return true;
  // A numbered one came from the device, which cannot speak for the host's clock.
  const auto trip = frame.sequence == 0 ? wire::decode<wire::RoundTrip>(frame) : std::nullopt;
  return trip && add_round_trip(*trip, log);
}

void require_file_for_clocks(const ByteSource& source) {
  if (!source.size()) {
    throw SetupError{source.name() + " is a stream, and lining recordings up reads each twice", "save it to a file"};
  }
}

ClockLog scan_clock_log(ByteSource& source) {
  require_file_for_clocks(source);
  ClockLog log;
  FrameReader frames{source};
  while (const auto frame = frames.next()) {
    if (frame->type == wire::FrameType::end) break;
    add_to_clock_log(*frame, log);
  }
  return log;
}

}  // namespace sonde
