#include <cerrno>

#include <catch2/catch.hpp>

#include "daemon/sources/perf/perf_event.hpp"

namespace sonde {
namespace {

// What a kernel answers to perf_event_open, by the versions in that call's manual page. 316 is Linux 3.16.
int answer_of(int version, const perf_event_attr& event) {
  CHECK(static_cast<bool>(event.disabled));
  if (version < 401 && event.clockid != 0) return E2BIG;
  if ((version < 307 && event.exclude_callchain_user) || (version < 316 && (event.mmap2 || event.comm_exec)) ||
      (version < 401 && event.use_clockid) || (version < 600 && (event.read_format & PERF_FORMAT_LOST) != 0)) {
    return EINVAL;
  }
  return version < 312 && event.config == PERF_COUNT_SW_DUMMY ? ENOENT : 0;
}

TEST_CASE("each of perf's features is found by trying it") {
  const auto [version, expected] = GENERATE(table<int, PerfFeatures>({
      {304, {false, false, false, false, false, false}},
      {310, {true, false, false, false, false, false}},
      {314, {true, true, false, false, false, false}},
      {318, {true, true, true, true, false, false}},
      {404, {true, true, true, true, true, false}},
      {601, {true, true, true, true, true, true}},
  }));
  CAPTURE(version);
  CHECK(probe_perf_features([v = version](const auto& event) { return answer_of(v, event); }) == expected);
}

TEST_CASE("a feature that was backported alone is found") {
  const auto found = probe_perf_features([](perf_event_attr event) {
    event.use_clockid = 0;
    event.clockid = 0;
    return answer_of(310, event);
  });
  CHECK(found == PerfFeatures{true, false, false, false, true, false});
}

TEST_CASE("a kernel that refuses every event is not taken for an old one") {
  CHECK(probe_perf_features([](const auto&) { return EACCES; }) == PerfFeatures{});
}

TEST_CASE("a call chain is left out where it would hold guessed user frames") {
  perf_event_attr sampler{};
  sampler.exclude_callchain_user = 1;
  sampler.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN;
  CHECK(PerfFeatures{}.fitted(sampler).sample_type == (PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN));
  CHECK(PerfFeatures{.kernel_only_chains = false}.fitted(sampler).sample_type == PERF_SAMPLE_IP);
}

}  // namespace
}  // namespace sonde
