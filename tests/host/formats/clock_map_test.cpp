#include "host/formats/clock_map.hpp"

#include <catch2/catch.hpp>
#include <rapidcheck.h>

namespace sonde {
namespace {

TEST_CASE("a quick round trip narrows a slow one, and the bound grows with the distance from them") {
  // The host is 5 s ahead. The second answer was held up for 90 ms on its way back.
  const ClockMap map{{"host",
                      0,
                      {{5'999'900'000, 1'000'000'000, 1'000'000'000, 6'000'100'000},
                       {7'999'900'000, 3'000'000'000, 3'000'000'000, 8'090'000'000}}}};
  CHECK(map.is_steady());
  CHECK(map.at(1'000'000'000).host_ns == 6'000'000'000);
  CHECK(map.at(1'000'000'000).bound_ns == 100'000);
  CHECK(map.at(0).bound_ns == 600'000);
  CHECK(map.at(3'000'000'000).host_ns == 8'000'500'000);
  CHECK(map.at(3'000'000'000).bound_ns == 600'000);
}

// Every instant of a made-up history: each is a step of a round trip, or lies between two trips.
struct ClockHistory {
  void pass(std::uint64_t span_ns, std::int64_t drift_ppm, std::uint64_t asleep_ns) {
    time_ns += span_ns;
    const auto drift_ns = static_cast<std::int64_t>(span_ns) * drift_ppm / 1'000'000;
    host_ns += span_ns + asleep_ns + static_cast<std::uint64_t>(drift_ns);
    instants.emplace_back(time_ns, static_cast<std::int64_t>(host_ns));
  }

  std::uint64_t time_ns = 1'000;
  std::uint64_t host_ns = 77'000'000'000;
  std::vector<std::pair<std::uint64_t, std::int64_t>> instants;
};

TEST_CASE("the true time is within the bound, whatever the delays and the drift") {
  const bool sleeps = GENERATE(false, true);
  CHECK(rc::check([sleeps] {
    ClockHistory history;
    const auto pass = [&](std::uint64_t longest_ns, std::uint64_t asleep_ns = 0) {
      history.pass(*rc::gen::inRange<std::uint64_t>(1, longest_ns),
                   *rc::gen::element<std::int64_t>(-500, -20, 0, 499, 500), asleep_ns);
    };
    ClockLog log{{{"host", 0, {}}}};
    pass(1'000'000'000);
    for (int trips = *rc::gen::inRange(2, 12), i = 0; i < trips; ++i) {
      ClockTrip& trip = log.hosts[0].trips.emplace_back();
      pass(3'000'000'000, sleeps && i == 1 ? 60'000'000'000 : 0);
      trip.asked_ns = history.host_ns;
      pass(*rc::gen::element<std::uint64_t>(10'000, 500'000'000));
      trip.heard_ns = history.time_ns;
      pass(10'000'000);
      trip.answered_ns = history.time_ns;
      pass(*rc::gen::element<std::uint64_t>(10'000, 500'000'000));
      trip.returned_ns = history.host_ns;
      pass(3'000'000'000);
    }
    log.first_ns = history.instants.front().first;
    log.last_ns = history.time_ns;

    const ClockMap map{log.hosts[0]};
    RC_ASSERT(map.is_steady() == !sleeps);
    std::int64_t last_ns = INT64_MIN;
    for (const auto& [time_ns, true_ns] : history.instants) {
      const auto estimate = map.at(time_ns);
      RC_ASSERT(static_cast<std::uint64_t>(std::abs(estimate.host_ns - true_ns)) <= estimate.bound_ns);
      RC_ASSERT(estimate.bound_ns <= map.bound_over(log));
      RC_ASSERT(estimate.host_ns >= last_ns);
      last_ns = estimate.host_ns;
    }
  }));
}

}  // namespace
}  // namespace sonde
