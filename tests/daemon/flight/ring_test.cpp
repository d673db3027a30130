#include "daemon/flight/ring.hpp"

#include <catch2/catch.hpp>
#include <rapidcheck.h>

namespace sonde {
namespace {

constexpr std::uint64_t tick_ns = 100'000'000;
constexpr std::size_t ring_capacity = 256 * 1024;
constexpr wire::Stream bulk_stream{StreamKind::events, 0, 1};
constexpr wire::Stream tasks_stream{StreamKind::tasks, 0, 0};

// A device that makes one block of ten events a tick, and a reader of its ring.
struct Flight {
  explicit Flight(std::uint64_t keep_ticks) : ring{keep_ticks * tick_ns} {
    ring.resize(ring_capacity);
    checkpoint();
  }

  // The frame's sequence number tells when it was made.
  void checkpoint() {
    ring.begin_checkpoint();
    ring.add_to_checkpoint({wire::FrameType::scan, false, now, Bytes(5000)});
    ring.end_checkpoint(now * tick_ns);
    ++checkpoints;
  }

  void tick(std::size_t size, std::size_t task_size = 0) {
    ++now;
    ring.add(wire::Block{bulk_stream, now * tick_ns, now * tick_ns, 10, wire::Codec::zstd, Bytes(size)});
    ring.add(wire::Block{tasks_stream, now * tick_ns, now * tick_ns, 1, wire::Codec::zstd, Bytes(task_size)});
    ring.add(wire::Watermark{now * tick_ns});
    if (ring.wants_checkpoint()) checkpoint();
    peak = std::max(peak, ring.used());
  }

  void read(std::size_t most = SIZE_MAX) {
    for (; most > 0; --most) {
      const auto item = ring.next();
      if (!item) return;
      if (const auto* block = std::get_if<wire::Block>(&*item)) {
        note(block->stream, block->first_ns, block->count);
      } else if (const auto* loss = std::get_if<wire::Loss>(&*item)) {
        note(loss->stream, loss->since_ns, loss->count.value());
        lost += loss->stream == bulk_stream ? *loss->count : 0;
      } else if (const auto* frame = std::get_if<wire::Frame>(&*item)) {
        first_checkpoint = first_checkpoint.value_or(frame->sequence);
      } else {
        watermark_ns = std::get<wire::Watermark>(*item).time_ns;
      }
    }
  }

  void note(const wire::Stream& stream, std::uint64_t time_ns, std::uint64_t count) {
    told[stream] += count;
    late = late || time_ns <= watermark_ns;
  }

  Ring ring;
  std::uint64_t now = 0;
  std::size_t peak = 0;
  int checkpoints = 0;

  std::map<wire::Stream, std::uint64_t> told;  // Delivered or lost.
  std::uint64_t lost = 0;
  std::optional<std::uint64_t> first_checkpoint;
  std::uint64_t watermark_ns = 0;
  bool late = false;
};

TEST_CASE("whatever the load and the disk, a reading accounts for its window and for the tasks since a checkpoint") {
  CHECK(rc::check([] {
    const auto upto = [](std::size_t most) {
      return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, most + 1));
    };
    const auto before = 1 + upto(100);
    const auto largest = upto(30'000);
    const auto largest_task = upto(20'000);
    const auto pace = upto(5);
    Flight flight{before};
    for (auto ticks = before + 1 + upto(200); ticks > 0; --ticks) flight.tick(upto(largest), upto(largest_task));

    const auto until = flight.now + upto(50);
    flight.ring.open({(flight.now - before) * tick_ns, until * tick_ns});
    const auto from = (flight.ring.window().from_ns + tick_ns - 1) / tick_ns;
    while (flight.now < until + 3) {
      flight.tick(upto(largest), upto(largest_task));
      flight.read(upto(pace));
    }
    flight.read();

    RC_ASSERT(flight.ring.all_read());
    RC_ASSERT(flight.peak <= ring_capacity);
    RC_ASSERT(!flight.late);
    RC_ASSERT(flight.told[bulk_stream] == 10 * (until + 1 - from));
    RC_ASSERT(flight.first_checkpoint.value() <= from);
    RC_ASSERT(flight.told[tasks_stream] == until - *flight.first_checkpoint);
  }));
}

TEST_CASE("a ring with room holds its seconds and no more") {
  Flight flight{20};
  while (flight.now < 300) flight.tick(1000);
  CHECK(flight.peak < 64 * 1024);
  flight.ring.open({280 * tick_ns, 300 * tick_ns});
  CHECK(flight.ring.window().from_ns == 280 * tick_ns);
  flight.read();
  CHECK_FALSE(flight.ring.all_read());  // A loss may still be reported.
  CHECK(flight.told[bulk_stream] == 210);
}

TEST_CASE("a full ring drops the oldest, which is no loss") {
  Flight flight{1000};
  while (flight.now < 100) flight.tick(20'000);
  flight.ring.open({0, 100 * tick_ns});
  // Three quarters of the ring, less the task records, are eight blocks.
  CHECK(flight.ring.window().from_ns == 92 * tick_ns + 1);
  flight.read();
  CHECK(flight.told[bulk_stream] == 80);
  CHECK(flight.lost == 0);
}

TEST_CASE("what a slow disk costs a snapshot is a loss") {
  Flight flight{10};
  flight.tick(20'000);
  flight.ring.open({tick_ns, 50 * tick_ns});
  while (flight.now < 50) flight.tick(20'000);
  flight.read();
  CHECK(flight.lost > 300);
  CHECK(flight.told[bulk_stream] == 500);
}

TEST_CASE("task records give way to a checkpoint, but not before the window has passed it") {
  Flight flight{30};
  while (flight.now < 1000) flight.tick(10, 1000);
  CHECK(flight.checkpoints > 50);
  flight.ring.open({970 * tick_ns, 1000 * tick_ns});
  CHECK(flight.ring.window().from_ns == 970 * tick_ns);
  flight.read();
  CHECK(flight.first_checkpoint <= 970U);
  CHECK(flight.first_checkpoint > 950U);
}

TEST_CASE("lost task records call for a checkpoint, which has a limit") {
  Flight flight{30};
  CHECK_FALSE(flight.ring.wants_checkpoint());
  flight.ring.add(wire::Loss{tasks_stream, LossCause::ring_full, 1, 2, 3});
  REQUIRE(flight.ring.wants_checkpoint());
  flight.ring.begin_checkpoint();
  CHECK(flight.ring.add_to_checkpoint({wire::FrameType::scan, false, 0, Bytes(40'000)}));
  CHECK_FALSE(flight.ring.add_to_checkpoint({wire::FrameType::scan, false, 0, Bytes(40'000)}));
}

TEST_CASE("a window is narrowed from its start, and a sealed ring ends it") {
  Flight flight{100};
  while (flight.now < 10) flight.tick(10'000);
  flight.ring.open({0, 20 * tick_ns});
  flight.ring.narrow(45'000, 10 * tick_ns);
  flight.ring.seal();
  flight.read();
  CHECK(flight.ring.all_read());
  CHECK(flight.ring.window().from_ns == 7 * tick_ns + 1);
  CHECK(flight.ring.window().until_ns == 10 * tick_ns);
  CHECK(flight.told[bulk_stream] == 30);
}

}  // namespace
}  // namespace sonde
