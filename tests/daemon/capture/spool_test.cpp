#include "daemon/capture/spool.hpp"

#include <catch2/catch.hpp>
#include <rapidcheck.h>

namespace sonde {
namespace {

constexpr std::size_t spool_capacity = 64 * 1024;
constexpr wire::Stream event_stream{StreamKind::events, 0, 1};
constexpr wire::Stream task_stream{StreamKind::tasks, 0, 0};

Spool new_spool() {
  Spool spool;
  spool.resize(spool_capacity);
  return spool;
}

wire::Block block_of(wire::Stream stream, std::uint64_t time_ns, std::size_t size, std::uint32_t count = 10) {
  return {stream, time_ns, time_ns + 1, count, wire::Codec::zstd, Bytes(size)};
}

// The far end of the link.
struct Receiver {
  void take(Spool& spool, std::size_t most = SIZE_MAX) {
    for (; most > 0 && spool.front() != nullptr; --most, spool.pop()) {
      if (const auto* block = std::get_if<wire::Block>(spool.front())) {
        delivered[block->stream] += block->count;
        if (!block->stacks.empty()) stacks += block->stack_count;
        late = late || block->first_ns <= watermark_ns;
      } else if (const auto* loss = std::get_if<wire::Loss>(spool.front())) {
        losses.push_back(*loss);
        late = late || loss->since_ns <= watermark_ns;
      } else {
        watermark_ns = std::get<wire::Watermark>(*spool.front()).time_ns;
      }
    }
  }

  std::map<wire::Stream, std::uint64_t> delivered;
  std::vector<wire::Loss> losses;
  std::uint64_t stacks = 0;
  std::uint64_t watermark_ns = 0;
  bool late = false;
};

TEST_CASE("a spool of any size says that it is backed up well before it sheds") {
  Spool spool;
  spool.resize(GENERATE(std::size_t{100'000}, std::size_t{50'000'000}));
  spool.add(block_of(event_stream, 1, 20'000));
  CHECK_FALSE(spool.is_backed_up());
  while (!spool.is_backed_up() && spool.has_room_for(event_stream)) spool.add(block_of(event_stream, 2, 500));
  CHECK(spool.is_backed_up());
  CHECK(spool.used() < 300'000);
  spool.add(block_of(event_stream, 3, 30'000));
  spool.finish();
  Receiver receiver;
  receiver.take(spool);
  CHECK(receiver.losses.empty());
}

TEST_CASE("whatever the link does, a spool stays in bounds and accounts for all") {
  CHECK(rc::check([] {
    constexpr std::array streams{event_stream, task_stream, wire::Stream{StreamKind::samples, 0, 1}};
    const auto pick = [](int end) {
      return static_cast<std::uint32_t>(*rc::gen::resize(100, rc::gen::inRange(0, end)));
    };
    const auto link_speed = pick(12);
    const auto closing_step = pick(900);
    auto spool = new_spool();
    Receiver host;
    std::map<wire::Stream, std::uint64_t> offered;
    for (std::uint64_t step = 1; step <= 300; ++step) {
      const auto time_ns = step * 10;
      const auto stream = streams.at(pick(3));
      const auto count = pick(100) + 1;
      const auto action = pick(8);
      if (action < 3) spool.add(block_of(stream, time_ns, pick(9000), count));
      if (action == 3) spool.add(wire::Loss{stream, LossCause::ring_full, time_ns, time_ns + 1, count});
      if (action <= 3) offered[stream] += count;
      if (action == 4) host.take(spool, link_speed);
      if (action > 4) spool.add(wire::Watermark{time_ns});
      if (step == closing_step) spool.close(LossCause::size_limit);
      // The open losses, one a stream and cause, are queued together.
      RC_ASSERT(spool.used() <= spool_capacity + 2 * streams.size() * sizeof(Spool::Item));
    }
    spool.finish();
    host.take(spool);
    for (const auto& loss : host.losses) host.delivered[loss.stream] += loss.count.value();
    RC_ASSERT((host.delivered == offered));
    RC_ASSERT(!host.late);
    RC_ASSERT(spool.used() == std::size_t{0});
  }));
}

TEST_CASE("stack copies are shed before any sample, and those of kept samples are all accounted for") {
  const auto blocks = GENERATE(5U, 30U, 200U);
  const wire::Stream samples{StreamKind::samples, 1, 3};
  auto spool = new_spool();
  for (std::uint64_t step = 1; step <= blocks; ++step) {
    auto block = block_of(samples, 10 * step, 500);
    block.stack_count = 7;
    block.stacks = Bytes(4000);
    spool.add(std::move(block));
    spool.add(wire::Watermark{10 * step + 5});
    REQUIRE(spool.used() <= spool_capacity);
  }
  spool.finish();
  Receiver host;
  host.take(spool);
  std::map<wire::Stream, std::uint64_t> lost;
  for (const auto& loss : host.losses) lost[loss.stream] += loss.count.value();
  const auto stacks_lost = lost[{StreamKind::stacks, 1, 3}];
  CHECK(host.delivered[samples] + lost[samples] == 10 * blocks);
  CHECK(host.stacks + stacks_lost == host.delivered[samples] / 10 * 7);
  CHECK((stacks_lost > 0) == (blocks > 5));
  CHECK((lost[samples] > 0) == (blocks == 200));
  CHECK((host.stacks > 0) == (blocks < 200));
  CHECK_FALSE(host.late);
  CHECK(spool.used() == 0);
}

TEST_CASE("bulk data cannot crowd out task records") {
  auto spool = new_spool();
  for (std::uint64_t time_ns = 1; time_ns <= 100; ++time_ns) spool.add(block_of(event_stream, time_ns, 1000));
  CHECK_FALSE(spool.has_room_for(event_stream));
  CHECK(spool.has_room_for(task_stream));
  spool.add(block_of(task_stream, 200, 7000));
  Receiver host;
  host.take(spool);
  CHECK(host.delivered[task_stream] == 10);
  REQUIRE(host.losses.size() == 1);
  CHECK(host.losses[0].cause == LossCause::spool_full);
  CHECK(host.losses[0].since_ns == host.delivered[event_stream] / 10 + 1);
  CHECK(host.losses[0].until_ns == 101);
  CHECK_FALSE(spool.take_scan_request());
}

TEST_CASE("lost task records ask for one new scan, when there is room again") {
  auto spool = new_spool();
  spool.add(block_of(task_stream, 1, 7000));
  spool.add(block_of(task_stream, 2, 7000));
  CHECK_FALSE(spool.take_scan_request());
  spool.pop();
  CHECK(spool.take_scan_request());
  CHECK_FALSE(spool.take_scan_request());
}

TEST_CASE("the kernel's losses stay separate gaps while there is room") {
  auto spool = new_spool();
  spool.add(wire::Loss{event_stream, LossCause::ring_full, 10, 20, 5});
  spool.add(wire::Loss{event_stream, LossCause::ring_full, 30, 40, std::nullopt});
  Receiver host;
  SECTION("with room") {
    spool.add(wire::Watermark{50});
    host.take(spool);
    REQUIRE(host.losses.size() == 2);
    CHECK(host.losses[0].count == 5);
    CHECK(host.watermark_ns == 50);
  }
  SECTION("once joined, an unknown count spoils the sum") {
    spool.close(LossCause::size_limit);
    spool.finish();
    host.take(spool);
    REQUIRE(host.losses.size() == 1);
    CHECK(host.losses[0].since_ns == 10);
    CHECK(host.losses[0].until_ns == 40);
    CHECK_FALSE(host.losses[0].count);
  }
}

TEST_CASE("a closed spool yields one loss for all that waited and came") {
  auto spool = new_spool();
  spool.add(block_of(event_stream, 10, 100));
  spool.add(wire::Watermark{20});
  spool.close(LossCause::size_limit);
  spool.add(block_of(event_stream, 30, 100));
  spool.add(wire::Watermark{40});
  CHECK(spool.front() == nullptr);
  spool.finish();
  Receiver host;
  host.take(spool);
  CHECK(host.delivered.empty());
  CHECK(host.watermark_ns == 0);
  REQUIRE(host.losses.size() == 1);
  CHECK(host.losses[0].cause == LossCause::size_limit);
  CHECK(host.losses[0].count == 20);
}

}  // namespace
}  // namespace sonde
