#include <algorithm>

#include <catch2/catch.hpp>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "tests/host/formats/perf_data/builder.hpp"
#include "tests/support/support.hpp"

namespace sonde::test {
namespace {

Bytes perf_tracing_data(std::endian order) {
  const std::string_view page =
      "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\tfield: local_t "
      "commit;\toffset:8;\tsize:4;\tsigned:1;\n"
      "\tfield: char data;\toffset:12;\tsize:4084;\tsigned:0;\n";
  const std::string_view format =
      "name: tick\nID: 9\nformat:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
      "\tfield:int n;\toffset:8;\tsize:4;\tsigned:1;\n\nprint fmt: \"n=%d\", REC->n\n";
  Fields data{order};
  data.text("\x17\x08\x44tracing0.5", 14).number(order == std::endian::big ? 1 : 0, 1).number(4, 1).u32({4096});
  data.text("header_page", 12).u64({page.size()}).raw(as_bytes(page)).text("header_event", 13).u64({0});
  return data.u32({0, 1}).text("demo", 5).u32({1}).u64({format.size()}).raw(as_bytes(format)).u32({0, 0}).bytes;
}

TEST_CASE("a perf.data's features describe the device, in either mode and with either size of long") {
  PerfFile file{GENERATE(std::endian::little, std::endian::big)};
  const auto long_size = GENERATE(0U, 4U, 8U);
  file.features = {{3, file.string("board")},
                   {4, file.string("6.1.0")},
                   {5, file.string("6.1")},
                   {6, file.string("ppc")},
                   {7, file.fields().u32({4, 2}).bytes},
                   {12, file.fields().u32({1, 72}).raw(file.attr()).u32({1}).raw(file.string("mine")).u64({70}).bytes},
                   {29, file.fields().u32({1, 1}).u64({9000, 1000}).bytes},
                   {100, Bytes(8)}};
  file.sample(5);
  const PerfReading read{long_size == 0 ? file.as_pipe() : file.as_file(long_size)};
  const Device& device = read.input->device();
  CHECK(device.byte_order == file.order);
  CHECK(device.hostname + " " + device.kernel_release + " " + device.recorder == "board 6.1.0 perf 6.1");
  CHECK(device.word_size == WordSize::bits32);
  CHECK(device.cpus == 4U);
  CHECK(device.wall_offset_ns == 8000);
  CHECK(device.counters == std::vector<std::string>{"mine"});
  CHECK(read.story == "s5");
  CHECK(read.input->status().complete);
  CHECK(read.irregular() == PerfReading::Counts{{"header features of unknown type", 1}});
}

TEST_CASE("a version 1 perf.data is read, and what it does not tell stays unknown") {
  PerfFile file{GENERATE(std::endian::little, std::endian::big)};
  file.sample(5);
  auto bytes = file.as_file();
  std::ranges::copy(as_bytes("PERFFILE"), bytes.begin());
  const PerfReading read{bytes};
  const Device& device = read.input->device();
  CHECK(read.story == "s5");
  CHECK(device.counters == std::vector<std::string>{"cycles"});
  CHECK((device.arch.empty() && !device.word_size && !device.cpus && !device.page_size && !device.wall_offset_ns));
}

TEST_CASE("tracepoint formats are found wherever perf and simpleperf put them") {
  PerfFile file{GENERATE(std::endian::little, std::endian::big)};
  const auto place = GENERATE(as<std::string>{}, "feature", "after", "after padding", "inside", "simpleperf");
  file.counter_type = PERF_TYPE_TRACEPOINT;
  file.config = 9;
  file.sample_bits = PERF_SAMPLE_RAW;
  const auto formats = perf_tracing_data(file.order);
  auto body = file.fields().u32({static_cast<std::uint32_t>(formats.size())});
  if (place == "feature") {
    file.features[1] = formats;
  } else if (place.starts_with("after")) {
    file.add(66, 0, place == "after" ? body : body.u32({0}));
    append(file.data, formats);
  } else {
    file.add(place == "inside" ? 66 : 32777, 0, body.raw(formats));
  }
  file.add(PERF_RECORD_SAMPLE, 1, file.fields().u32({12}).number(9, 2).number(0, 2).u32({10, 42}));
  const PerfReading read{place.starts_with("after") ? file.as_pipe() : file.as_file()};
  CHECK(read.event_text == "n=42");
  CHECK(read.input->device().counters == std::vector<std::string>{"demo:tick"});
  CHECK(read.input->device().word_size == WordSize::bits32);
  CHECK(read.irregular().empty());
}

TEST_CASE("a build ID goes to the maps of its path, unless the path named two files") {
  PerfFile file{GENERATE(std::endian::little, std::endian::big)};
  const auto entry = [&](std::uint16_t misc, std::string_view id, std::string_view path) {
    file.add(67, misc, file.fields().u32({UINT32_MAX}).text(id, 20).text("\3", 4).text(path, 12));
  };
  entry(0x8002, "abc", "/sized");
  entry(2, "0123456789abcdef", "/padded");
  entry(0x8002, "def", "/replaced");
  file.features[2] = std::exchange(file.data, {});
  file.map("/sized", 1, 0xbad, 0);
  file.map("/sized", 1, 7, 1);
  file.map("/padded", 2, 7, 2);
  file.map("/replaced", 3, 7, 3);
  file.map("/replaced", 3, 8, 4);
  file.map("/other", 4, 7, 5);
  const PerfReading read{file.as_file()};
  std::vector<std::string> ids;
  for (const auto& map : read.maps) ids.push_back(map.build_id);
  CHECK(ids == std::vector<std::string>{"abc", "abc", "0123456789abcdef", "", "", ""});
  CHECK(read.irregular() ==
        PerfReading::Counts{{"maps left without a build ID, as their path named several files", 2}});
}

TEST_CASE("simpleperf's kernel symbols, whole or split, and its meta info are read") {
  PerfFile file{GENERATE(std::endian::little, std::endian::big)};
  const bool split = GENERATE(false, true);
  const std::string symbols = std::string(70000, '\n') + "c0001000 T first\nc0002000 T second\n";
  file.add(32769, 1, file.fields().u32({static_cast<std::uint32_t>(symbols.size())}).raw(as_bytes(symbols)));
  if (split) {
    const auto whole = std::exchange(file.data, {});
    file.add(32772, 0, file.fields().raw(ByteView{whole}.first(60000)));
    file.add(32772, 0, file.fields().raw(ByteView{whole}.subspan(60000)));
    file.add(32773, 0, file.fields());
  }
  file.sample(5);
  auto meta = file.fields().text("simpleperf_version", 19).text("1.x", 4).text("record_stat", 12);
  file.features[129] = meta.text("kernelspace_lost_records=9,userspace_lost_samples=4", 52).bytes;
  const PerfReading read{file.as_file()};
  CHECK(read.input->kernel_symbols().find(TargetAddress{0xc0001010}).value().name == "first");
  CHECK(read.input->device().recorder == "simpleperf 1.x");
  CHECK(read.story == "s5 lost4");
  CHECK(read.irregular().empty());
}

TEST_CASE("a perf.data that is cut anywhere or unfinished reads as far as it goes") {
  PerfFile file{GENERATE(std::endian::little, std::endian::big)};
  file.features[3] = file.string("board");
  for (const auto time_ns : {1U, 2U, 3U}) file.sample(time_ns);
  const auto whole = file.as_file();
  for (std::size_t size = 8; size < whole.size(); ++size) {
    const Bytes cut(whole.data(), whole.data() + size);
    if (size < PerfFile::data_offset) {
      CHECK_THROWS_AS(PerfReading{cut}, SetupError);
      continue;
    }
    const PerfReading read{cut};
    CHECK(read.samples == std::min<std::size_t>(3, (size - PerfFile::data_offset) / 32));
    CHECK_FALSE(read.input->status().complete);
  }

  Bytes unfinished(whole.data(), whole.data() + PerfFile::data_offset + file.data.size());
  std::fill_n(&unfinished[48], 8, 0);
  const PerfReading read{unfinished};
  CHECK(read.story == "s1 s2 s3");
  CHECK(read.input->status().cut_reason == "its recorder did not finish it");

  auto pipe = file.as_pipe();
  pipe.pop_back();
  CHECK(PerfReading{pipe}.story == "s1 s2");
  CHECK(PerfReading{pipe}.input->status().cut_reason == "it ends inside a record");
}

TEST_CASE("the line size is read from the caches that perf lists", "[optional]") {
  for (const std::string name : {"4.14-branch", "5.15-hybrid"}) {
    const auto path = shared_path("corpus/perf-data/x86_64-" + name + ".perf.data");
    if (path) CHECK(PerfReading{read_bytes(*path)}.input->device().cache_line_size == 64U);
  }
}

TEST_CASE("every perf.data of the corpus opens whole, with the manifest's count of samples", "[optional]") {
  const auto manifest_path = shared_path("corpus/MANIFEST.tsv");
  if (!manifest_path) return;
  const auto manifest = read_bytes(*manifest_path);
  int files = 0;
  for (auto lines = as_text(manifest); !lines.empty();) {
    auto line = take_until(lines, '\n');
    const std::string name{take_until(line, '\t')};
    if (!name.starts_with("perf-data/")) continue;
    CAPTURE(name);
    const PerfReading read{read_bytes(shared_path("corpus/" + name).value())};
    auto irregular = read.irregular();
    irregular.erase("blocks of hardware trace, which sonde does not decode");
    CHECK(irregular.empty());
    CHECK(read.input->status().complete);
    // Where perf failed, a count from a plain walk of the records comes last, if there is one.
    const auto result = line.substr(line.rfind('\t') + 1);
    const auto walk = result.find("finds ");
    auto count = walk != std::string_view::npos ? result.substr(walk + 6) : result;
    if (!count.starts_with("ERROR")) {
      auto digits = take_word(count);
      CHECK(parse_number<std::uint64_t>(take_until(digits, ')')) == read.samples);
    } else {
      CHECK(read.samples > 0);
      CHECK_FALSE(read.event_text.empty());
    }
    ++files;
  }
  CHECK(files > 0);
}

}  // namespace
}  // namespace sonde::test
