#include <algorithm>

#include <catch2/catch.hpp>
#include <zstd.h>

#include "host/formats/perf_data/queue.hpp"
#include "tests/host/formats/perf_data/builder.hpp"
#include "tests/host/formats/trickle_source.hpp"

namespace sonde::test {
namespace {

// A pipe that gives a few bytes at a time.
TEST_CASE("perf records are put in time order across rounds, and one that is still late is counted") {
  PerfFile file{GENERATE(std::endian::little, std::endian::big)};
  for (const auto& round : std::vector<std::vector<std::uint64_t>>{{10, 30, 20}, {40, 25}, {50, 35, 5}}) {
    for (const auto time_ns : round) file.sample(time_ns);
    file.round();
  }
  const PerfReading read{file.as_file()};
  CHECK(read.story == "s10 s20 s25 s30 s5 s35 s40 s50");
  CHECK(read.irregular() == PerfReading::Counts{{"records that came late, and are out of time order", 1}});
}

TEST_CASE("one damaged time does not upset the order of the other perf records") {
  PerfFile file{std::endian::little};
  for (const auto& round : std::vector<std::vector<std::uint64_t>>{{10, 9999}, {20}, {40}, {30, 50}}) {
    for (const auto time_ns : round) file.sample(time_ns);
    file.round();
  }
  CHECK(PerfReading{file.as_file()}.story == "s10 s20 s30 s40 s50 s9999");
}

TEST_CASE("a piped perf.data yields records before its end") {
  PerfFile file{std::endian::little};
  for (std::uint64_t time_ns = 1; time_ns <= 100; ++time_ns) {
    file.sample(time_ns);
    file.round();
  }
  auto pipe = std::make_unique<test::TrickleSource>(file.as_pipe(), 5);
  const auto& reached = pipe->given;
  const auto input = open_perf_data(std::move(pipe));
  for (std::uint64_t time_ns = 1; time_ns <= 100; ++time_ns) {
    const Record* record = input->next();
    REQUIRE(record != nullptr);
    CHECK(record->time_ns == time_ns);
    CHECK(reached < 200 + 40 * time_ns);
  }
  CHECK(input->next() == nullptr);
  CHECK(input->status().complete);
}

TEST_CASE("without rounds, the perf queue holds no more than its limit") {
  constexpr std::size_t record_size = 1 << 15;
  constexpr std::uint64_t most_held = PerfDataQueue::most_bytes / record_size;
  PerfDataQueue queue;
  std::vector<std::uint64_t> times;
  for (std::uint64_t pushed = 0; pushed < 2 * most_held; ++pushed) {
    queue.push(HeldPerfRecord{PERF_RECORD_SAMPLE, 0, false, nullptr, Bytes(record_size)}, 1 + (pushed ^ 255));
    while (const auto entry = queue.pop()) times.push_back(entry->time_ns);
  }
  CHECK(times.size() >= most_held);
  CHECK(std::ranges::is_sorted(times));
}

TEST_CASE("maps that perf made up have no generation, and those without a time keep their place") {
  PerfFile file{GENERATE(std::endian::little, std::endian::big)};
  file.sample_id_all = GENERATE(false, true);
  file.map("/old", 1, 0xbad, 0);
  file.sample(10);
  file.sample(40);
  file.map("/new", 2, 7, 20);
  file.sample(30);
  const PerfReading read{file.as_file()};
  CHECK(read.story == (file.sample_id_all ? "m0 s10 m20 s30 s40" : "m0 s10 m30 s30 s40"));
  REQUIRE(read.maps.size() == 2);
  CHECK((read.maps[0].synthesized && !read.maps[0].generation));
  CHECK((!read.maps[1].synthesized && read.maps[1].generation == 7U));
}

TEST_CASE("perf's closing totals add only the losses that no record told") {
  PerfFile file{GENERATE(std::endian::little, std::endian::big)};
  const auto total = GENERATE(0U, 12U, 15U);
  file.read_format = PERF_FORMAT_LOST;
  file.add_timed(PERF_RECORD_LOST, 0, file.fields().u64({70, 12}), 10);
  file.add_timed(PERF_RECORD_LOST_SAMPLES, 0, file.fields().u64({2}), 20);
  file.sample(30);
  file.add(PERF_RECORD_LOST_SAMPLES, 0, file.fields().u64({total, 0, 0}));
  CHECK(PerfReading{file.as_file()}.story == (total == 15 ? "lost12 lost2 s30 lost3" : "lost12 lost2 s30"));
}

TEST_CASE("compressed perf records are one stream, and may be cut anywhere") {
  PerfFile file{GENERATE(std::endian::little, std::endian::big)};
  const auto type = GENERATE(81U, 83U);
  const auto piece_size = GENERATE(7U, 60000U);
  for (std::uint64_t time_ns = 1; time_ns <= 5000; ++time_ns) file.sample(time_ns);
  const PerfReading plain{file.as_file()};
  Bytes packed(ZSTD_compressBound(file.data.size()));
  packed.resize(ZSTD_compress(packed.data(), packed.size(), file.data.data(), file.data.size(), 1));
  file.data.clear();
  for (ByteView rest = packed; !rest.empty();) {
    const auto piece = rest.first(std::min<std::size_t>(piece_size, rest.size()));
    rest = rest.subspan(piece.size());
    file.add(type, 0, type == 81 ? file.fields().raw(piece) : file.fields().u64({piece.size()}).raw(piece).u32({0}));
    file.round();
  }
  file.add(81, 0, file.fields().text("not zstd", 16));
  file.sample(6000);
  const PerfReading read{file.as_file()};
  CHECK(read.story == plain.story + " lost? s6000");
  CHECK(read.irregular() == PerfReading::Counts{{"damaged stretches of records", 1}});
}

TEST_CASE("unknown perf records and hardware trace are skipped and counted") {
  PerfFile file{GENERATE(std::endian::little, std::endian::big)};
  file.sample(1);
  file.add(50, 0, file.fields().u64({1, 2}));
  file.add(99, 0, file.fields());
  file.add(71, 0, file.fields().u64({32, 0, 0, 0, 0}));
  file.sample(666);  // The trace, which only looks like a record.
  file.sample(2);
  file.add(99, 0, file.fields());
  const PerfReading read{file.as_file()};
  CHECK(read.story == "s1 s2");
  CHECK(read.irregular() == PerfReading::Counts{{"records of unknown type", 3},
                                                {"blocks of hardware trace, which sonde does not decode", 1}});
}

TEST_CASE("a damaged perf record costs only itself") {
  PerfFile file{GENERATE(std::endian::little, std::endian::big)};
  const auto filling = GENERATE(as<std::uint8_t>{}, 0, 0xff);
  file.sample(1);
  file.sample(2);
  std::fill_n(&file.data[32], 8, filling);
  file.sample(3);
  file.add(PERF_RECORD_SAMPLE, 2, file.fields().u64({0x1100}));
  file.sample(4);
  const PerfReading read{file.as_file()};
  CHECK(read.story == "s1 lost? s3 lost1 s4");
  CHECK(read.irregular() == PerfReading::Counts{{"damaged stretches of records", 1}, {"damaged records", 1}});
  CHECK(read.input->status().complete);
}

}  // namespace
}  // namespace sonde::test
