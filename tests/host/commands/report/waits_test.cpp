#include <catch2/catch.hpp>

#include "tests/host/commands/report/kernel_stacks.hpp"

namespace sonde {
namespace {

Record leaves(std::uint64_t time_ns, std::int32_t tid) {
  return test::at(time_ns, tid, tid, test::leaving_at(0xc0000100));
}
Record resumes(std::uint64_t time_ns, std::int32_t tid) { return test::at(time_ns, tid, tid, ThreadResumed{}); }
Record lost(std::optional<std::uint64_t> since_ns, std::uint64_t time_ns, StreamKind source = StreamKind::samples) {
  return test::at(time_ns, {}, {}, Loss{source, LossCause::ring_full, since_ns, 1});
}

// Nanoseconds, waits, those that ran into a loss, and those open at the end.
using Waited = std::array<std::uint64_t, 4>;
Waited waited(std::vector<Record> records, const SampleFilter& filter = {}, bool complete = true) {
  test::FakeInput input{std::move(records)};
  input.writable_status().complete = complete;
  const auto profile = build_profile(input, {{}, filter});
  const CounterProfile& counter = profile.counters.at(0);
  CHECK(counter.timed);
  return {counter.weight.amount, counter.weight.samples, counter.waits_into_losses, counter.waits_at_end};
}

TEST_CASE("a wait lasts until its own thread is back, and the idle thread has none") {
  CHECK(waited({resumes(5, 1), leaves(10, 1), leaves(20, 2), leaves(21, 0), resumes(25, 2), resumes(110, 1)}) ==
        Waited{105, 2, 0, 0});
}

TEST_CASE("a wait stops where lost data may have held its end") {
  CHECK(waited({leaves(10, 1), lost(30, 50), resumes(900, 1)}) == Waited{20, 1, 1, 0});
  // The loss is told only after the thread was seen again.
  CHECK(waited({leaves(10, 1), resumes(40, 1), lost(30, 50)}) == Waited{20, 1, 1, 0});
  CHECK(waited({leaves(10, 1), resumes(20, 1), lost(30, 50), leaves(60, 1), resumes(65, 1)}) == Waited{15, 2, 0, 0});
  // With no start, the loss reaches back to its CPU's last switch.
  CHECK(waited({leaves(10, 1), resumes(17, 2), lost({}, 50), resumes(900, 1)}) == Waited{7, 1, 1, 0});
  CHECK(waited({leaves(10, 1), leaves(500, 1), resumes(503, 1)}) == Waited{3, 2, 1, 0});
  CHECK(waited({leaves(10, 1), lost(30, 50, StreamKind::resumes), resumes(90, 2)}) ==
        waited({leaves(10, 1), lost(30, 50), resumes(90, 2)}));
  CHECK(waited({leaves(10, 1), lost(30, 50, StreamKind::events), resumes(90, 1)}) == Waited{80, 1, 0, 0});
}

TEST_CASE("an open wait counts up to the last switch, unless the thread has exited or the recording is cut") {
  const std::vector<Record> records{leaves(10, 1), test::at(11, 2, 2, ThreadExited{}), leaves(12, 2), resumes(40, 3),
                                    test::at(900, 3, 3, ThreadNamed{"late"})};
  CHECK(waited(records) == Waited{30, 1, 0, 1});
  CHECK(waited(records, {}, false) == Waited{0, 1, 0, 1});
}

TEST_CASE("a time range takes the part of each wait that lies in it") {
  SampleFilter filter;
  filter.from_ns = 100;
  filter.to_ns = 200;
  CHECK(waited({leaves(10, 1), leaves(20, 2), resumes(30, 2), resumes(130, 1), leaves(195, 2), leaves(210, 1),
                resumes(300, 1), resumes(400, 2)},
               filter) == Waited{35, 2, 0, 0});
}

}  // namespace
}  // namespace sonde
