// Round trips of any times: what is accepted must give a map that never runs backwards, within its stated bound.
// The input is a list of: four 64-bit little-endian times, and a byte that shifts them right.
#include <algorithm>
#include <cstdlib>

#include "common/abi/target.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/clocks.hpp"
#include "host/formats/clock_map.hpp"
#include "host/formats/sonde/clock.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sonde;
  ClockLog log;
  add_to_clock_log({wire::FrameType::round_trip, false, 0, Bytes(data, data + size)}, log);
  std::vector<std::uint64_t> times{0, UINT64_MAX};
  for (Cursor in{{data, size}, std::endian::little}; in.rest().size() > 32;) {
    wire::RoundTrip trip{"host", in.u64(), in.u64(), in.u64(), in.u64(), 0};
    const auto shift = in.u8() % 64;
    for (auto* time : {&trip.asked_ns, &trip.heard_ns, &trip.answered_ns, &trip.returned_ns}) {
      times.push_back(*time >>= shift);
    }
    add_to_clock_log(wire::encode(trip), log);
  }
  std::ranges::sort(times);
  log.first_ns = times[1];
  log.last_ns = times[times.size() - 2];
  for (const auto& host : log.hosts) {
    const ClockMap map{host};
    const auto bound_ns = map.bound_over(log);
    std::int64_t last_ns = INT64_MIN;
    for (const auto time_ns : times) {
      const auto estimate = map.at(time_ns);
      if (estimate.host_ns < last_ns) std::abort();
      if (time_ns >= log.first_ns && time_ns <= log.last_ns && estimate.bound_ns > bound_ns) std::abort();
      last_ns = estimate.host_ns;
    }
  }
  return 0;
}
