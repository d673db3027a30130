#include "daemon/capture/drain.hpp"

#include <catch2/catch.hpp>

#include "tests/daemon/capture/fakes.hpp"

namespace sonde {
namespace {

constexpr auto round_ns = Drain::round_interval_ns;
constexpr std::size_t record_header_size = 12;

// A drain of two small blocks, and its owner.
struct DrainOwner {
  void start(std::vector<SourceTimer> timers = {}) {
    drain.emplace(Drain::Settings{2, 1024, 1, kernel.clock(), std::move(timers)}, [] {});
    drain->add(kernel);
  }

  void accept(Drained item) {
    if (auto* block = std::get_if<RawBlock>(&item)) {
      bytes += block->size;
      drain->give_back(std::move(*block));
    } else if (const auto* loss = std::get_if<wire::Loss>(&item)) {
      lost += loss->count.value();
    } else if (const auto* watermark = std::get_if<wire::Watermark>(&item)) {
      watermarks.push_back(watermark->time_ns);
    } else if (const auto* last = std::get_if<DrainEnded>(&item)) {
      ended = *last;
    }
  }

  void take_until(const std::function<bool()>& is_done) {
    const auto give_up = std::chrono::steady_clock::now() + std::chrono::minutes{1};
    while (!is_done()) {
      if (std::chrono::steady_clock::now() > give_up) FAIL("the drain is stuck");
      drain->run_due_round([this](Drained item) { accept(std::move(item)); });
      while (auto item = drain->take()) accept(std::move(*item));
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
  }

  void next_round(std::uint64_t time_ns = round_ns) {
    kernel.pass(time_ns);
    const auto expected = kernel.now() - Drain::watermark_slack_ns;
    take_until([&] { return !watermarks.empty() && watermarks.back() == expected; });
  }

  test::FakeKernel kernel;
  std::size_t bytes = 0;
  std::uint64_t lost = 0;
  std::vector<std::uint64_t> watermarks;
  std::optional<DrainEnded> ended;
  std::optional<Drain> drain;
};

TEST_CASE_METHOD(DrainOwner, "a watermark follows all that came before it, however few the blocks") {
  start();
  drain->begin(UINT64_MAX);
  next_round();
  for (std::size_t round = 1; round <= 3; ++round) {
    for (int record = 0; record < 100; ++record) kernel.write(Bytes(88));
    kernel.overflow(7);
    next_round();
    CHECK(bytes == round * 100 * (record_header_size + 88));
    CHECK(lost == round * 7);
  }
  CHECK(std::ranges::is_sorted(watermarks));
}

TEST_CASE_METHOD(DrainOwner, "the owner keeps the time only while little happens") {
  start();
  CHECK_FALSE(drain->round_due_in());
  drain->begin(UINT64_MAX);
  next_round();
  take_until([&] { return drain->round_due_in().has_value(); });
  CHECK(drain->round_due_in() == std::chrono::milliseconds{300});
  kernel.overflow(1);
  next_round();
  take_until([&] { return !drain->round_due_in(); });
}

TEST_CASE_METHOD(DrainOwner, "at its deadline a drain switches off, empties the rings and settles") {
  start();
  kernel.lost_at_end = 5;
  drain->begin(kernel.now() + 2 * round_ns);
  next_round();
  CHECK_FALSE(kernel.is_off);
  kernel.write(Bytes(8));
  kernel.pass(round_ns);
  take_until([&] { return ended.has_value(); });
  CHECK(kernel.is_off);
  CHECK(bytes == record_header_size + 8);
  CHECK(lost == 5);
  CHECK(ended->time_ns == kernel.now());
  CHECK(ended->failure.empty());
}

TEST_CASE_METHOD(DrainOwner, "a stop waits for the beginning, and so do watermarks") {
  start();
  drain->stop();
  kernel.write(Bytes(8));
  kernel.pass(round_ns);
  take_until([&] { return bytes != 0; });
  CHECK_FALSE(kernel.is_off);
  drain->begin(UINT64_MAX);
  take_until([&] { return ended.has_value(); });
  CHECK(watermarks.empty());
}

TEST_CASE_METHOD(DrainOwner, "a timer keeps its rate, though rounds do not divide it") {
  std::atomic<int> ticks = 0;
  start({{1'000'000'000, [&](Sink&, std::uint64_t) { ++ticks; }}});
  drain->begin(UINT64_MAX);
  for (int round = 0; round < 32; ++round) next_round();
  drain.reset();
  CHECK(ticks == 10);  // At the start, and in each of the 9 whole seconds since.
}

TEST_CASE_METHOD(DrainOwner, "a reader's failure ends the drain with its reason") {
  kernel.is_broken = true;
  start();
  take_until([&] { return ended.has_value(); });
  CHECK(ended->failure == "the ring broke");
}

TEST_CASE_METHOD(DrainOwner, "a drain that waits for a block can be destroyed") {
  start();
  for (int record = 0; record < 100; ++record) kernel.write(Bytes(500));
  kernel.pass(1);
  while (!drain->take()) std::this_thread::yield();
  drain.reset();
  CHECK_FALSE(kernel.is_off);
}

}  // namespace
}  // namespace sonde
