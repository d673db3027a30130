#include "daemon/sources/perf/perf_ring.hpp"

#include <linux/perf_event.h>

#include <catch2/catch.hpp>

namespace sonde {
namespace {

// Plays the kernel on one side of a ring, and the drain thread on the other.
class FakeRing final : private Sink {
 public:
  explicit FakeRing(std::uint64_t position = 0, bool wraps_at_32_bits = false)
      : mask_{wraps_at_32_bits ? UINT32_MAX : UINT64_MAX} {
    control.data_head = control.data_tail = position;
  }

  // Returns the record's bytes.
  Bytes write(std::uint32_t type, const std::vector<std::uint64_t>& words, std::optional<std::size_t> false_size = {}) {
    Bytes record;
    append_unsigned(record, type, 4, std::endian::native);
    append_unsigned(record, 0, 2, std::endian::native);
    append_unsigned(record, false_size.value_or(8 + 8 * words.size()), 2, std::endian::native);
    for (const auto word : words) append_unsigned(record, word, 8, std::endian::native);
    for (const auto byte : record) data_[control.data_head++ % data_.size()] = byte;
    control.data_head &= mask_;
    return record;
  }
  void fill(std::uint64_t time_ns = 100) {
    for (int i = 0; i < 255; ++i) write(PERF_RECORD_SAMPLE, {1, 2, time_ns});
  }
  void drain() { ring_.drain(*this, 0); }
  void flush() { ring_.flush(*this); }
  void count_losses(std::uint64_t total_lost) { ring_.count_losses(*this, total_lost); }
  void settle(std::optional<std::uint64_t> total_lost) { ring_.settle(*this, total_lost); }

  perf_event_mmap_page control{};
  Bytes copied;
  std::vector<wire::Loss> losses;

 private:
  std::span<std::uint8_t> reserve(const wire::Stream&, std::size_t size) override {
    room_.assign(size, 0xee);
    return room_;
  }
  void commit(std::size_t used) override { append(copied, ByteView{room_}.first(used)); }
  void add_block(const wire::Stream&, ByteView, ByteView) override { FAIL("there is no packer"); }
  void count_held(std::size_t) override { FAIL("there is no packer"); }
  void lose(const wire::Loss& loss) override { losses.push_back(loss); }
  void tell(const std::string& text) override { FAIL(text); }

  std::uint64_t mask_;
  Bytes room_;
  Bytes data_ = Bytes(8192);
  PerfRing ring_{{reinterpret_cast<std::uint8_t*>(&control), sizeof control}, data_, {StreamKind::samples, 0, 2}};
};

TEST_CASE("records come out whole across the ring's end and across 2^32") {
  const auto end = GENERATE(std::uint64_t{8192}, std::uint64_t{1} << 32);
  FakeRing ring{end - GENERATE(8U, 16U, 32U, 40U), GENERATE(false, true)};
  auto expected = ring.write(PERF_RECORD_SAMPLE, {0x8101, 0x8202, 0x8303});
  append(expected, ring.write(PERF_RECORD_COMM, {4, 5}));
  ring.drain();
  ring.drain();
  CHECK(ring.copied == expected);
  CHECK(ring.losses.empty());
  CHECK((ring.control.data_tail & UINT32_MAX) == (ring.control.data_head & UINT32_MAX));
}

TEST_CASE("a LOST record becomes a loss that starts with the last record that fitted") {
  FakeRing ring;
  ring.fill();
  ring.drain();
  ring.write(PERF_RECORD_LOST, {77, 41, 0, 250});
  ring.drain();
  CHECK(ring.copied.size() == 255 * 32);
  REQUIRE(ring.losses.size() == 1);
  CHECK(ring.losses[0].stream == wire::Stream{StreamKind::samples, 0, 2});
  CHECK(ring.losses[0].cause == LossCause::ring_full);
  CHECK(ring.losses[0].since_ns == 100);
  CHECK(ring.losses[0].until_ns == 250);
  CHECK(ring.losses[0].count == 41);

  SECTION("the next gap has its own start") {
    ring.fill(300);
    ring.drain();
    ring.write(PERF_RECORD_LOST, {77, 5, 0, 400});
    ring.drain();
    CHECK(ring.losses.at(1).since_ns == 300);
    CHECK(ring.losses.at(1).count == 5);
  }
  SECTION("what the total told is not told again") {
    ring.count_losses(50);
    ring.write(PERF_RECORD_LOST, {77, 9, 0, 400});
    ring.drain();
    REQUIRE(ring.losses.size() == 2);
    CHECK(ring.losses[1].count == 9);
  }
  SECTION("a total that was reported adds nothing") {
    ring.settle(41);
    CHECK(ring.losses.size() == 1);
  }
  SECTION("the rest of a larger total is the last loss") {
    ring.settle(50);
    CHECK(ring.losses.at(1).count == 9);
  }
  SECTION("without a total, a ring that had room again owes nothing") {
    ring.settle(std::nullopt);
    CHECK(ring.losses.size() == 1);
  }
}

TEST_CASE("without the kernel's total, a ring that ended full has a loss of unknown size") {
  FakeRing ring;
  ring.fill();
  ring.drain();
  ring.flush();
  CHECK(ring.losses.empty());  // The kernel's count may yet come.
  ring.drain();
  if (GENERATE(false, true)) {
    ring.flush();
    CHECK(ring.losses.size() == 1);
  }
  ring.settle(std::nullopt);
  REQUIRE(ring.losses.size() == 1);
  CHECK_FALSE(ring.losses[0].count);
}

TEST_CASE("throttling and the driver's drops are losses, even if the pause never ends") {
  FakeRing ring;
  ring.write(PERF_RECORD_THROTTLE, {10, 0, 0, 0, 10});
  ring.write(PERF_RECORD_UNTHROTTLE, {20, 0, 0, 0, 20});
  ring.write(PERF_RECORD_LOST_SAMPLES, {3, 0, 25});
  ring.write(PERF_RECORD_THROTTLE, {30, 0, 0, 0, 30});
  ring.drain();
  ring.settle(0);
  CHECK(ring.copied.empty());
  REQUIRE(ring.losses.size() == 3);
  CHECK(ring.losses[0].cause == LossCause::throttled);
  CHECK(ring.losses[0].since_ns == 10);
  CHECK(ring.losses[0].until_ns == 20);
  CHECK_FALSE(ring.losses[0].count);
  CHECK(ring.losses[1].cause == LossCause::driver);
  CHECK(ring.losses[1].count == 3);
  CHECK(ring.losses[2].cause == LossCause::throttled);
  CHECK(ring.losses[2].since_ns == 30);
}

TEST_CASE("a record of an impossible size costs one drain, and says so") {
  FakeRing ring;
  auto expected = ring.write(PERF_RECORD_SAMPLE, {1});
  ring.write(PERF_RECORD_SAMPLE, {2}, GENERATE(0U, 7U, 24U));
  ring.drain();
  append(expected, ring.write(PERF_RECORD_SAMPLE, {3}));
  ring.drain();
  CHECK(ring.copied == expected);
  REQUIRE(ring.losses.size() == 1);
  CHECK(ring.losses[0].cause == LossCause::damage);
}

}  // namespace
}  // namespace sonde
