#include "host/formats/trace_dat/reader.hpp"

#include <catch2/catch.hpp>
#include <fmt/format.h>

#include "common/base/text.hpp"
#include "tests/host/decode/ftrace/test_event.hpp"
#include "tests/host/formats/trace_dat/builder.hpp"
#include "tests/support/support.hpp"

namespace sonde::test {
namespace {

using DatLines = std::vector<std::string>;
using DatIrregular = std::map<std::string, std::uint64_t>;

std::unique_ptr<Input> open_dat(std::string_view file) {
  return open_trace_dat(memory_source({as_bytes(file).begin(), as_bytes(file).end()}));
}

std::string build_dat(const DatBuilder& builder, const std::string& kind) {
  return kind == "v6" ? builder.v6() : builder.v7(kind);
}

// "TIME cpuN BUFFER:TEXT" or "TIME cpuN lost COUNT cause CAUSE", for each event and loss.
DatLines read_dat_lines(Input& input) {
  const auto or_unknown = [](auto number) { return number ? std::to_string(*number) : "?"; };
  DatLines lines;
  while (const auto* record = input.next()) {
    auto line = fmt::format("{} cpu{} ", record->time_ns, or_unknown(record->cpu));
    if (const auto* event = std::get_if<TraceEvent>(&record->body)) {
      line += input.device().buffers.at(event->buffer) + ":";
      if (const auto* format = input.catalog()->format_of(event->payload))
        input.catalog()->append_text(*format, event->payload, line);
      lines.push_back(line);
    } else if (const auto* loss = std::get_if<Loss>(&record->body)) {
      lines.push_back(fmt::format("{}lost {} cause {}", line, or_unknown(loss->count), static_cast<int>(loss->cause)));
    }
  }
  return lines;
}

}  // namespace

TEST_CASE("a trace.dat's CPUs and instances are merged by time") {
  const auto abi = GENERATE(from_range(all_abis));
  const auto kind = GENERATE(as<std::string>{}, "v6", "none", "zstd", "zlib");
  DatBuilder dat{abi};
  dat.buffers = {{"", {dat.page(100, 1, 2) + dat.page(300, 3, 1), dat.page(105, 4, 1)}},
                 {"wifi", {"", dat.page(200, 5, 1)}}};
  dat.option(5, "Linux board 6.1.0 armv7l");
  dat.option(8, dat.number(2, 4));
  const auto input = open_dat(build_dat(dat, kind));

  const auto* first = input->next();
  CHECK(first->time_ns == 0);
  CHECK(first->tid == 42);
  CHECK(std::get<ThreadNamed>(first->body).name == "my app");
  CHECK(read_dat_lines(*input) ==
        DatLines{"100 cpu0 :1", "105 cpu1 :4", "110 cpu0 :2", "200 cpu1 wifi:5", "300 cpu0 :3"});
  CHECK(input->status().complete);
  CHECK(input->status().irregular.empty());
  const auto& device = input->device();
  CHECK(device.word_size == abi.word_size);
  CHECK(device.byte_order == abi.byte_order);
  CHECK(device.cpus == 2U);
  CHECK(device.hostname + " " + device.kernel_release + " " + device.arch == "board 6.1.0 armv7l");
  CHECK(device.clock == (kind == "v6" ? "" : "mono"));
  CHECK(input->kernel_symbols().find(TargetAddress{0xc0001004}).value().name == "start");
}

TEST_CASE("a trace.dat's events that nobody needs are counted and left out") {
  DatBuilder dat{big32};
  dat.buffers = {{"", {dat.page(100, 1, 6), dat.page(95, 7, 1)}}};
  const bool only_counts = GENERATE(false, true);
  const auto input = open_dat(dat.v6());
  input->need_only({{110, 120}, only_counts});
  input->next();  // The thread's name.
  CHECK(read_dat_lines(*input) == (only_counts ? DatLines{} : DatLines{"110 cpu0 :2", "120 cpu0 :3", "130 cpu0 :4"}));
  CHECK(input->skipped().events == (only_counts ? 7 : 4));
  CHECK((input->skipped().first_ns == 95 && input->skipped().last_ns == 150));
}

TEST_CASE("a trace.dat's pages may take 16K or 64K") {
  const auto page_size = GENERATE(16384U, 65536U);
  DatBuilder dat{GENERATE(little64, big32), page_size};
  constexpr std::uint32_t count = 100'000;
  const auto per_page = (page_size - 16) / 16;
  std::string pages;
  for (std::uint32_t n = 0; n < count; n += per_page) pages += dat.page(10 * n, n, std::min(per_page, count - n));
  dat.buffers = {{"", {pages}}};
  DatLines expected;
  for (std::uint32_t n = 0; n < count; ++n) expected.push_back(fmt::format("{} cpu0 :{}", 10 * n, n));
  const auto input = open_dat(dat.v6());
  CHECK((read_dat_lines(*input) == expected));
  CHECK(input->device().page_size == page_size);
}

TEST_CASE("a trace.dat's options scale and shift its times") {
  DatBuilder dat{big64};
  dat.buffers = {{"", {dat.page(0x1'0000'0000'0000, 1, 1)}}};
  dat.option(14, dat.number(0x3000'0000, 4) + dat.number(30, 4) + dat.number(0, 8));
  dat.option(7, "-32");
  dat.option(1, "0x10");
  dat.option(999, "new");
  const auto input = open_dat(build_dat(dat, GENERATE("v6", "zstd")));
  CHECK(read_dat_lines(*input) == DatLines{"211106232532960 cpu0 :1"});  // 3 * 2^46 - 32
  CHECK(input->device().wall_offset_ns == 16032);
  CHECK(input->status().irregular == DatIrregular{{"options of unknown type", 1}});
}

TEST_CASE("a trace.dat's losses are counted once") {
  DatBuilder dat{GENERATE(from_range(all_abis))};
  dat.buffers = {{"", {dat.page(100, 1, 1) + dat.page(200, 2, 1, 30)}}};
  dat.option(2, "CPU: 0\nentries: 0\noverrun: 30\ncommit overrun: 2\ndropped events: 5\n");
  dat.option(2, "\nBuffer: other\n\n");
  dat.option(2, "CPU: 0\noverrun: 1000\n");
  CHECK(read_dat_lines(*open_dat(dat.v6())) == DatLines{"100 cpu0 :1", "200 cpu0 lost 30 cause 1", "200 cpu0 :2",
                                                        "200 cpu0 lost 5 cause 1", "200 cpu0 lost 2 cause 2"});
}

TEST_CASE("damage in a trace.dat costs only itself") {
  DatBuilder dat{little32};
  auto middle = dat.page(200, 2, 1);
  const auto build = [&](const std::string& kind) {
    dat.buffers = {{"", {dat.page(100, 1, 1) + middle + dat.page(300, 3, 1)}}};
    return build_dat(dat, kind);
  };
  const DatLines around_gap{"100 cpu0 :1", "100 cpu0 lost ? cause 6", "300 cpu0 :3"};

  SECTION("a page") {
    middle[GENERATE(10U, 12U)] = '\x1c';  // Its length, or its event's.
    const auto input = open_dat(build(GENERATE("v6", "zstd")));
    CHECK(read_dat_lines(*input) == around_gap);
    CHECK(input->status().irregular == DatIrregular{{"damaged pages", 1}});
  }
  SECTION("a compressed chunk") {
    auto file = build("zstd");
    const std::string magic = "\x28\xb5\x2f\xfd";
    file[file.rfind(magic, file.rfind(magic) - 1)] = 0;
    const auto input = open_dat(file);
    CHECK(read_dat_lines(*input) == around_gap);
    CHECK(input->status().irregular == DatIrregular{{"damaged chunks of pages", 1}});
  }
  SECTION("a format") {
    dat.formats.insert(dat.formats.begin(), "name: broken\nID: 8x\n");
    middle[16] = 8;
    const auto input = open_dat(build("v6"));
    CHECK(read_dat_lines(*input) == DatLines{"100 cpu0 :1", "200 cpu0 :", "300 cpu0 :3"});
    CHECK(input->status().irregular == DatIrregular{{"damaged event formats", 1}, {"events without a format", 1}});
  }
}

TEST_CASE("a cut trace.dat is read as far as it goes") {
  const auto kind = GENERATE(as<std::string>{}, "v6", "none", "zlib");
  DatBuilder dat{big32, 128};
  dat.buffers = {{"", {dat.page(100, 1, 2) + dat.page(300, 3, 2), dat.page(200, 5, 2)}}};
  const auto file = build_dat(dat, kind);
  std::vector<std::size_t> counts;
  DatLines lines;
  for (std::size_t size = 0; size < file.size(); ++size) {
    CAPTURE(kind, size);
    try {
      const auto input = open_dat(file.substr(0, size));
      lines = read_dat_lines(*input);
      REQUIRE_FALSE(input->status().complete);
      REQUIRE_FALSE(input->status().cut_reason.empty());
      if (counts.empty() || counts.back() != lines.size()) counts.push_back(lines.size());
    } catch (const std::runtime_error&) {
      REQUIRE(counts.empty());  // Only a file that lacks its header is refused.
    }
  }
  CHECK(counts ==
        (kind == "zlib" ? std::vector<std::size_t>{0, 2, 4, 6} : std::vector<std::size_t>{0, 1, 2, 3, 4, 5, 6}));
  // Version 7 names the CPUs at its very end.
  CHECK(lines.at(2) == (kind == "v6" ? "200 cpu1 :5" : "200 cpu? :5"));
}

TEST_CASE("a trace.dat that we cannot read is refused with a remedy") {
  using Catch::Contains;
  DatBuilder dat{little64};
  dat.buffers = {{"", {""}}};
  auto file = dat.v6();
  CHECK_THROWS_WITH(open_dat(std::string{file}.replace(10, 1, "8")),
                    Contains("version 8") && Contains("trace-cmd convert"));
  CHECK_THROWS_WITH(open_dat(file.replace(file.find("flyrecord"), 9, "latency  ")),
                    Contains("latency") && Contains("trace-cmd report"));
  CHECK_THROWS_WITH(open_dat(dat.v7("lzma")), Contains("'lzma'") && Contains("--compression zstd"));
}

TEST_CASE("every public trace.dat has the events that trace-cmd counts", "[optional]") {
  const auto path = shared_path("corpus/MANIFEST.tsv");
  if (!path) return;
  const auto manifest = read_bytes(*path);
  int files = 0;
  for (auto rows = as_text(manifest); !rows.empty();) {
    std::vector<std::string> columns;
    for (auto row = take_until(rows, '\n'); !row.empty();) columns.emplace_back(take_until(row, '\t'));
    if (columns.empty() || !columns[0].starts_with("trace-dat/")) continue;
    CAPTURE(columns[0]);
    const auto input = open_trace_dat(open_source(shared_path("corpus/" + columns[0]).value()));
    const auto lines = read_dat_lines(*input);
    CHECK(columns.at(10).starts_with(fmt::format("{} event lines", lines.size())));
    CHECK(columns.at(9).find(fmt::format("; {} CPU;", input->device().cpus.value())) != std::string::npos);
    CHECK(columns.at(6) == (input->device().word_size == WordSize::bits32 ? "32" : "64"));
    CHECK(std::ranges::none_of(lines, [](const auto& line) { return line.find("<damaged>") != std::string::npos; }));
    CHECK(input->status().complete);
    CHECK(input->status().irregular.empty());
    ++files;
  }
  CHECK(files == 8);
}

}  // namespace sonde::test
