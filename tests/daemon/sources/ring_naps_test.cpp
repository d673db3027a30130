#include "daemon/sources/ftrace/ring_naps.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include <catch2/catch.hpp>

#include "daemon/sources/clock.hpp"
#include "daemon/sources/cpu_list.hpp"
#include "tests/support/support.hpp"

namespace sonde {
namespace {

constexpr std::uint64_t one_ms = 1'000'000;

TEST_CASE("a nap is too short for the fastest writer to fill the ring, and for the present one to fill a quarter") {
  NapLength length{400, 350 * one_ms};
  CHECK(length.after(1000 * one_ms, 2) == 350 * one_ms);
  CHECK(length.after(1300 * one_ms, 201) == 150 * one_ms);
  CHECK(length.after(1310 * one_ms, 201) == 0);
  // After a burst, they grow back by steps.
  CHECK(length.after(1311 * one_ms, 1) == 20 * one_ms);
  CHECK(length.after(1331 * one_ms, 1) == 40 * one_ms);
  CHECK(NapLength{400, 9 * one_ms}.after(1000 * one_ms, 1) == 0);
}

TEST_CASE("a nap that nearly filled the ring is never taken again") {
  NapLength length{400, 300 * one_ms};
  CHECK(length.after(1000 * one_ms, 2) == 300 * one_ms);
  length.after(1300 * one_ms, 350);
  for (std::uint64_t second = 2; second < 9; ++second) CHECK(length.after(second * 1000 * one_ms, 1) == 150 * one_ms);
}

TEST_CASE("a CPU that is slow now, or small, has the headroom of the fastest at its top speed") {
  const test::ScratchFolder cpus;
  CHECK(speed_headroom_percent(1, cpus.path()) == 100);
  std::filesystem::create_directories(cpus.path() + "/cpu1/cpufreq");
  const auto set = [&](const char* file, const char* text) { std::ofstream{cpus.path() + "/cpu1/" + file} << text; };
  set("cpufreq/scaling_cur_freq", "400000\n");
  set("cpufreq/cpuinfo_max_freq", "1200000\n");
  CHECK(speed_headroom_percent(1, cpus.path()) == 300);
  set("cpu_capacity", "512\n");
  CHECK(speed_headroom_percent(1, cpus.path()) == 600);
}

// A FIFO stands in for the ring: it is ready once a byte is in it.
struct NappingRing {
  NappingRing() {
    REQUIRE(::mkfifo(path.c_str(), 0600) == 0);
    writer = File::open(path, O_RDWR);
    rings.emplace_back(TraceFolder{folder.path()}, wire::Stream{}, PageLayout{WordSize::bits32, 256, 12});
  }
  void make_ready() const { REQUIRE(writer.write_all(as_bytes("x"))); }
  // Returns what the drain waits for next.
  static int drain(RingNaps& naps, std::size_t pages) {
    naps.before_drain();
    naps.after_drain(now_ns(), pages);
    std::vector<int> waits;
    naps.add_waits(waits);
    REQUIRE(waits.size() == 1);
    return waits[0];
  }
  int ring() const { return rings[0].descriptor(); }

  test::ScratchFolder folder;
  std::string path = folder.path() + "/trace_pipe_raw";
  File writer;
  std::vector<PageRing> rings;
};

TEST_CASE_METHOD(NappingRing, "a ring that is ready with one page gets a timer, until it falls silent") {
  const bool has_buffer_percent = GENERATE(false, true);
  RingNaps naps{rings, 1 << 20, [] { return 20 * one_ms; }, has_buffer_percent};
  make_ready();
  CHECK(drain(naps, 0) == ring());
  pollfd timer{drain(naps, 1), POLLIN, 0};
  REQUIRE(timer.fd != ring());
  CHECK_FALSE(naps.was_timed());
  REQUIRE(::poll(&timer, 1, 60'000) == 1);
  CHECK(drain(naps, 1) == timer.fd);
  CHECK(naps.was_timed());
  REQUIRE(::poll(&timer, 1, 60'000) == 1);
  CHECK(drain(naps, 0) == ring());
}

TEST_CASE_METHOD(NappingRing, "a ring that is ready only when it fills is waited for") {
  const auto fill_ns = [] {
    FAIL("it is measured for nothing");
    return one_ms;
  };
  RingNaps naps{rings, 1024, fill_ns, true};
  CHECK(drain(naps, 1) == ring());
  make_ready();
  CHECK(drain(naps, 256) == ring());
}

}  // namespace
}  // namespace sonde
