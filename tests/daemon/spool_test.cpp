#include "daemon/capture/spool.hpp"

#include <catch2/catch.hpp>
#include <rapidcheck.h>

#include "daemon/capture/budget.hpp"
#include "daemon/capture/request_limits.hpp"

namespace sonde {
namespace {

constexpr std::size_t spool_capacity = 64 * 1024;
constexpr std::size_t mib = 1 << 20;
constexpr wire::Stream event_stream{StreamKind::events, 0, 1};
constexpr wire::Stream task_stream{StreamKind::tasks, 0, 0};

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

TEST_CASE("whatever the link does, a spool stays in bounds and accounts for all") {
  CHECK(rc::check([] {
    constexpr std::array streams{event_stream, task_stream, wire::Stream{StreamKind::samples, 0, 1}};
    const auto pick = [](int end) {
      return static_cast<std::uint32_t>(*rc::gen::resize(100, rc::gen::inRange(0, end)));
    };
    const auto link_speed = pick(12);
    const auto closing_step = pick(900);
    Spool spool{spool_capacity};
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
  Spool spool{spool_capacity};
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
  Spool spool{spool_capacity};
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
  CHECK_FALSE(spool.take_rescan_request());
}

TEST_CASE("lost task records ask for one new scan, when there is room again") {
  Spool spool{spool_capacity};
  spool.add(block_of(task_stream, 1, 7000));
  spool.add(block_of(task_stream, 2, 7000));
  CHECK_FALSE(spool.take_rescan_request());
  spool.pop();
  CHECK(spool.take_rescan_request());
  CHECK_FALSE(spool.take_rescan_request());
}

TEST_CASE("the kernel's losses stay separate gaps while there is room") {
  Spool spool{spool_capacity};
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
  Spool spool{spool_capacity};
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

// What the kernel takes for the rings: ring_buffer_resize, a reader's page and a pipe's, and perf's control page.
std::size_t ring_memory(const Budget& budget, const Budget::Needs& needs) {
  const auto page = needs.page_size;
  std::size_t trace_pages = 2;
  while (trace_pages * (page - 16) < budget.trace_ring / 1024 * 1024) ++trace_pages;
  return needs.cpus * (needs.trace_buffers * (trace_pages + 2) * page + budget.task_ring + page +
                       needs.plain_counters * (budget.sample_ring + page));
}

TEST_CASE("rings and queues together stay within the budget") {
  const auto memory = GENERATE(8 * mib, 64 * mib, 1024 * mib);
  const Budget::Needs needs{GENERATE(1U, 3U, 4U), GENERATE(0U, 2U), GENERATE(0U, 1U), GENERATE(4096U, 65536U),
                            GENERATE(0U, 1U, 100'000U)};
  CAPTURE(memory, needs.cpus, needs.trace_buffers, needs.plain_counters, needs.page_size, needs.ring_size);
  const Budget budget{memory, needs};
  REQUIRE(ring_memory(budget, needs) + budget.blocks * budget.block_size + budget.spool <= memory);
  REQUIRE(budget.block_size >= needs.page_size);
  for (const auto ring : {budget.sample_ring, budget.task_ring}) {
    REQUIRE(std::has_single_bit(ring));
    REQUIRE(ring >= needs.page_size);
  }
}

TEST_CASE("a ring holds several stack copies, and their memory is part of the budget") {
  const StackSettings stacks{user_registers_of("ppc"), GENERATE(64U, 8192U, 65528U)};
  const auto memory = GENERATE(16 * mib, 64 * mib);
  const Budget budget{memory, {4, 0, false, 4096, GENERATE(0U, 1U), 2, stacks, true}};
  CHECK(std::has_single_bit(budget.stack_ring));
  CHECK(budget.stack_ring > 3 * stacks.stack_size);
  CHECK(budget.block_size >= stacks.block_size());
  const auto counter = budget.stack_ring + budget.stack_slots * 2 * stacks.stack_size + stacks.block_size();
  CHECK(4 * (2 * counter + 2 * budget.task_ring) + budget.blocks * budget.block_size + budget.spool <= memory);
  CHECK_THROWS_WITH((Budget{mib, {8, 0, false, 4096, 0, 2, stacks, true}}), Catch::Contains("--stack-size"));
}

TEST_CASE("the registers follow the kernel's architecture, and an unknown one is refused") {
  CHECK(user_registers_of("armv7l").mask == 0xffff);
  CHECK(user_registers_of("aarch64").mask == 0x1'ffff'ffff);
  CHECK(user_registers_of("i686").stack_pointer == 7);
  CHECK_THROWS_WITH(user_registers_of("mips"), Catch::Contains("on mips") && Catch::Contains("without --stacks"));
}

TEST_CASE("large pages do not multiply the rings") {
  for (const std::size_t page_size : {4096U, 65536U}) {
    const Budget budget{64 * mib, {4, 1, true, page_size, 0}};
    CHECK(budget.trace_ring == 2 * mib);
    CHECK(budget.sample_ring == mib / 2);
    CHECK(budget.task_ring == mib / 8);
    CHECK(budget.spool > 51 * mib);
  }
}

TEST_CASE("rings that do not fit are refused with the remedy") {
  CHECK_THROWS_WITH((Budget{4 * mib, {4, 1, false, 4096, mib}}),
                    Catch::Contains("4 CPUs") && Catch::Contains("--memory"));
  CHECK_THROWS_WITH((Budget{1024 * mib, {1, 1, true, 4096, UINT64_MAX}}), Catch::Contains("smaller --buffer"));
}

TEST_CASE("a request past a limit, or for no process, is refused") {
  wire::Request request;
  request.events = {{"sched", std::string(4000, 'x')}};
  CHECK_NOTHROW(check_request(request));
  request.pids = {INT32_MAX};
  CHECK_THROWS_WITH(check_request(request), Catch::Contains("no process 2147483647"));
  request.events[0].filter += 'x';
  CHECK_THROWS_WITH(check_request(request), "the request has 4001 bytes in a filter; keep to 4000");
}

}  // namespace
}  // namespace sonde
