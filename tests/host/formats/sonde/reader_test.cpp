#include "host/formats/sonde/reader.hpp"

#include <algorithm>
#include <random>

#include <catch2/catch.hpp>

#include "common/base/text.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/opening.hpp"
#include "common/wire/recording_writer.hpp"
#include "common/wire/snapshots.hpp"
#include "host/formats/sonde/frames.hpp"
#include "host/formats/sonde/runs.hpp"
#include "tests/host/formats/trickle_source.hpp"
#include "tests/support/support.hpp"

namespace sonde {
namespace {

using Irregular = std::map<std::string, std::uint64_t>;
constexpr TargetAbi arm32_abi{WordSize::bits32, std::endian::little};

constexpr StreamKind ticks_kind{200};

StreamType ticks_type(StreamPriority priority = StreamPriority::bulk) {
  return {ticks_kind, "ticks", "tick", "ticks of the toy", StreamEncoding::timed_records, priority};
}

TargetAbi each_recorded_abi() {
  return {GENERATE(WordSize::bits32, WordSize::bits64), GENERATE(std::endian::little, std::endian::big)};
}

// Lays pages and perf records out as a kernel would, and frames them as the daemon would.
class BuiltRecording {
 public:
  explicit BuiltRecording(TargetAbi abi, std::vector<StreamType> streams = {}) : abi_{abi} {
    wire::append_preamble(bytes);
    wire::Description device;
    device.word_size = static_cast<std::uint8_t>(abi.word_size);
    device.big_endian = abi.byte_order == std::endian::big;
    device.page_size = 4096;
    device.time_ns = 50;
    device.wall_ns = 20;
    device.buffers = {"sonde"};
    device.counters = {{"cpu-clock", 1, 0, 7, 99}, {"off-cpu", 2, 0, 0x3007, 0}};  // IP, TID and TIME; and stacks.
    device.register_mask = 1 << 13;
    device.stack_size = 8;
    device.task_sample_type = 6;
    device.streams = std::move(streams);
    add(device);
    const auto* format =
        "name: tick\nID: 7\nformat:\n"
        "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
        "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\nprint fmt: \"tick\"\n";
    add_frame(wire::encode(wire::Texts{{{wire::TextKind::format, "test", format}}}, compressor_));
  }

  void add_frame(wire::Frame frame) {
    starts.push_back(bytes.size());
    frame.sequence = starts.size();
    wire::append_frame(bytes, frame);
  }
  void add(const auto& message) { add_frame(wire::encode(message)); }
  void mark(std::uint64_t time_ns) { add(wire::Watermark{time_ns}); }
  void end(std::uint64_t time_ns) { add(wire::End{time_ns, totals_, "done"}); }
  void lose(const wire::Loss& loss) {
    totals_.add(loss);
    add(loss);
  }

  // Two events a page, of thread 300. The block claims `missing` more than it holds.
  void events(std::uint32_t cpu, const std::vector<std::uint64_t>& times, std::size_t missing = 0) {
    for (std::size_t i = 0; i < times.size(); ++i) {
      if (i % 2 == 0) put({{times[i], 8}, {i + 1 < times.size() ? 24 : 12, abi_.word_bytes()}});
      const auto delta = i % 2 == 0 ? 0 : times[i] - times[i - 1];
      put({{abi_.byte_order == std::endian::big ? 2 << 27 | delta : delta << 5 | 2, 4}, {7, 2}, {0, 2}, {300, 4}});
    }
    add_block({StreamKind::events, 0, cpu}, times, times.size() + missing);
  }

  void samples(std::uint32_t cpu, const std::vector<std::uint64_t>& times, std::uint16_t counter = 0) {
    for (const auto time_ns : times) put({{9, 4}, {2, 2}, {32, 2}, {0x8001, 8}, {40, 4}, {41, 4}, {time_ns, 8}});
    add_block({StreamKind::samples, counter, cpu}, times, times.size());
  }

  // Off-CPU samples at 10, 11 and 12, of which the second is a kernel thread's. `stacks` may be empty.
  void stack_samples(const Bytes& stacks) {
    for (std::uint64_t i = 0; i < 3; ++i) {
      put({{9, 4}, {1, 2}, {40, 2}, {0x8001, 8}, {40, 4}, {41, 4}, {10 + i, 8}, {i == 1 ? 0 : 1, 8}});
    }
    wire::Block block{{StreamKind::samples, 1, 0}, 10, 12, 3, wire::Codec::zstd, compressor_.compress(raw_), 2};
    if (!stacks.empty()) block.stacks = compressor_.compress(stacks);
    raw_.clear();
    totals_.add(block);
    add(block);
  }

  // Two MMAP2 records, of which only the first has a build ID.
  void maps(std::uint64_t time_ns) {
    put({{0x534e, 4}, {3, 2}, {16, 2}, {0xab, 1}, {0xcd, 1}, {0xef, 1}, {0, 5}});
    for (int i = 0; i < 2; ++i) {
      put({{10, 4}, {2, 2}, {96, 2}, {40, 4}, {41, 4}, {0x8000, 8}, {0x1000, 8}, {0, 8}, {8, 4}, {1, 4}, {77, 8}});
      put({{5, 8}, {5, 4}, {2, 4}, {'/', 1}, {'a', 1}, {0, 6}, {40, 4}, {41, 4}, {time_ns, 8}});
    }
    add_block({StreamKind::tasks, 0, 0}, {time_ns}, 2);
  }

  // Each holds the bytes ab and cd. With `overlong`, one more follows that claims more bytes than there are.
  void ticks(const std::vector<std::uint64_t>& times, bool overlong = false) {
    for (const auto time_ns : times) put({{time_ns, 8}, {2, 4}, {0xab, 1}, {0xcd, 1}});
    if (overlong) put({{times.back(), 8}, {UINT32_MAX, 4}, {0, 1}});
    add_block({ticks_kind, 0, 3}, times, times.size() + (overlong ? 1 : 0));
  }

  // A block with a right checksum, whose data does not unpack.
  void garbage(StreamKind kind, std::uint64_t first_ns, std::uint64_t last_ns) {
    const wire::Block block{{kind, 0, 0}, first_ns, last_ns, 5, wire::Codec::zstd, Bytes(40, 0xaa)};
    totals_.add(block);
    add(block);
  }

  // With one entry, for the last frame but one.
  void index() {
    wire::append_frame(bytes, wire::encode(wire::Index{{{starts.at(starts.size() - 2), 0, {}}}, bytes.size()}));
  }

  Bytes bytes;
  std::vector<std::size_t> starts;  // Of the frames.

 private:
  // Values and their widths.
  void put(std::initializer_list<std::pair<std::uint64_t, std::size_t>> fields) {
    for (const auto& [value, width] : fields) append_unsigned(raw_, value, width, abi_.byte_order);
  }
  void add_block(wire::Stream stream, const std::vector<std::uint64_t>& times, std::size_t count) {
    const wire::Block block{stream,
                            std::ranges::min(times),
                            std::ranges::max(times),
                            static_cast<std::uint32_t>(count),
                            wire::Codec::zstd,
                            compressor_.compress(raw_)};
    raw_.clear();
    totals_.add(block);
    add(block);
  }

  TargetAbi abi_;
  wire::Compressor compressor_{wire::Effort::dense};
  Bytes raw_;
  wire::Totals totals_;
};

// Such as "event:10@1" for time 10 on CPU 1, and "lost(3 since 5):10@1".
std::string record_label(const Record& record) {
  const auto number = [](const auto& value) { return value ? std::to_string(*value) : "?"; };
  std::string kind = std::holds_alternative<TraceEvent>(record.body) ? "event" : "sample";
  if (std::holds_alternative<ProcessScanned>(record.body)) kind = "scanned";
  if (const auto* loss = std::get_if<Loss>(&record.body)) {
    kind = (loss->cause == LossCause::damage ? "damaged(" : "lost(") + number(loss->count) + " since " +
           number(loss->since_ns) + ")";
  }
  if (const auto* data = std::get_if<StreamData>(&record.body)) kind = data->stream->name + "=" + to_hex(data->bytes);
  if (const auto* name = std::get_if<ThreadNamed>(&record.body)) kind = std::string{name->name} + number(record.tid);
  if (const auto* map = std::get_if<MapAdded>(&record.body)) {
    kind = std::string{map->path} + "(" + number(map->inode) + " " + number(map->generation) + " " +
           to_hex(map->build_id) + ")";
  }
  return kind + ":" + std::to_string(record.time_ns) + (record.cpu ? "@" + number(record.cpu) : "");
}

struct ReadRecording {
  explicit ReadRecording(ByteView bytes, std::size_t chunk_size = SIZE_MAX)
      : ReadRecording{std::make_unique<test::TrickleSource>(bytes, chunk_size), {}} {}
  ReadRecording(const BuiltRecording& file, const Need& need) : ReadRecording{memory_source(file.bytes), need} {}
  ReadRecording(std::unique_ptr<ByteSource> source, const Need& need) {
    const auto input = open_recording(std::move(source));
    input->need_only(need);
    std::vector<std::string> labels;
    while (const Record* record = input->next()) labels.push_back(record_label(*record));
    records = join(labels, " ");
    status = input->status();
    skipped = input->skipped();
  }
  std::string records;
  ReadStatus status;
  Skipped skipped;
};

// Frames 2 to 8 are a block, a watermark, a block, a watermark, a block, a watermark and the end. As on a device, each
// watermark lags behind the block before it.
BuiltRecording three_rounds(TargetAbi abi) {
  BuiltRecording recording{abi};
  for (const std::uint64_t start : {100U, 200U, 300U}) {
    recording.events(0, {start, start + 60});
    recording.mark(start + 30);
  }
  recording.end(400);
  return recording;
}

TEST_CASE("samples get their stack copies, or are marked where those were shed or damaged") {
  const auto read_copies = [abi = each_recorded_abi()](const Bytes& stacks) {
    BuiltRecording recording{abi};
    recording.stack_samples(stacks);
    const auto input = open_recording(memory_source(recording.bytes));
    std::string text;
    while (const Record* record = input->next()) {
      const auto& sample = std::get<Sample>(record->body);
      CHECK(sample.leaves_cpu);
      const auto user = sample.user.value();
      CHECK((user.word_size == WordSize::bits32) == (record->time_ns != 11));
      text += user.stack_shed ? "shed;" : to_hex(user.registers) + " " + to_hex(user.stack) + ";";
    }
    return text + std::to_string(input->status().irregular.size());
  };
  Bytes stacks{0, 0, 0, 0, 1, 1, 2, 3, 4, 0, 3, 5, 5, 5, 5, 6, 6, 6, 6, /* next */ 0, 4, 4, 1, 1};
  CHECK(read_copies(stacks) == "0102030400000000 0505050506060606; ;0102030400000000 06060606;0");
  stacks.pop_back();
  CHECK(read_copies(stacks) == "0102030400000000 0505050506060606; ;shed;1");
  CHECK(read_copies({}) == "shed; ;shed;0");
}

TEST_CASE("a vdso's map gets the build ID of the image of its width") {
  BuiltRecording recording{{WordSize::bits64, std::endian::little}};
  std::vector<wire::Mapping> maps;
  for (const std::uint64_t start : {0xf000'0000ULL, 0x7f'0000'0000ULL}) {
    maps.emplace_back().path = "[vdso]";
    maps.back().start = start;
    maps.back().end = start + 4096;
  }
  maps.push_back(maps.back());
  maps.back().end += 4096;
  recording.add(wire::Scan{{{40, 5, false, {}, maps}}});
  recording.add(wire::Image{true, {0x64}, Bytes(4096)});
  recording.add(wire::Image{false, {0x32}, Bytes(4096)});
  CHECK(ReadRecording{recording.bytes}.records == "[vdso](0 ? 32):5 [vdso](0 ? 64):5 [vdso](0 ? ):5");
}

TEST_CASE("a recording's streams merge by time, whatever the ABI and the size of reads") {
  BuiltRecording recording{each_recorded_abi()};
  wire::Mapping map;
  map.inode = 77;
  map.path = "/a";
  recording.add(wire::Scan{{{40, 5, true, {{41, "worker"}}, {map}}}});
  recording.events(1, {10, 30, 70});
  recording.samples(2, {25, 20});
  recording.events(0, {30, 30});
  recording.mark(40);
  recording.lose({{StreamKind::events, 0, 0}, LossCause::ring_full, 45, 60, 3});
  recording.events(0, {60});
  recording.maps(50);
  recording.add(wire::Notice{"hello"});
  recording.end(80);

  const ReadRecording read{recording.bytes, GENERATE(1U, 29U, 100'000U)};
  CHECK(read.records ==
        "scanned:5 worker41:5 /a(77 ? ):5 event:10@1 sample:20@2 sample:25@2 event:30@0 event:30@0 event:30@1 "
        "/a(77 5 abcdef):50@0 /a(77 5 ):50@0 lost(3 since 45):60@0 event:60@0 event:70@1");
  CHECK(read.status.complete);
  CHECK(read.status.irregular.empty());
  CHECK(read.status.notices == std::vector<std::string>{"hello"});
}

TEST_CASE("a live reader gets a record as soon as a watermark has passed it, and no sooner") {
  const auto abi = each_recorded_abi();
  const auto recording = three_rounds(abi);
  auto source = std::make_unique<test::TrickleSource>(recording.bytes, 1);
  const auto& given = source->given;
  const auto input = open_recording(std::move(source));
  CHECK(input->device().word_size == abi.word_size);
  CHECK(input->device().byte_order == abi.byte_order);
  CHECK(input->device().wall_offset_ns == -30);
  CHECK(input->next()->tid == 300);
  CHECK(given == recording.starts[4]);
  CHECK(input->next()->time_ns == 160);
  CHECK(given == recording.starts[6]);
}

TEST_CASE("a late record is kept and counted") {
  BuiltRecording recording{arm32_abi};
  recording.events(0, {10, 30});
  recording.mark(40);
  recording.events(1, {20, 50});
  recording.end(60);
  const ReadRecording read{recording.bytes};
  CHECK(read.records == "event:10@0 event:30@0 event:20@1 event:50@1");
  CHECK(read.status.irregular == Irregular{{"records that came late, and are out of time order", 1}});
}

constexpr Need counts_alone{.only_counts = true};
constexpr std::uint64_t second = 1'000'000'000;

TEST_CASE("counts come from the blocks' headers, yet a flipped byte anywhere shows") {
  BuiltRecording recording{arm32_abi};
  recording.garbage(StreamKind::events, 10, 30);
  recording.garbage(StreamKind::samples, 5, 20);
  recording.mark(40);
  recording.end(60);
  const ReadRecording read{recording, counts_alone};
  CHECK(read.records.empty());
  CHECK((read.status.complete && read.status.irregular.empty()));
  CHECK(read.skipped.events == 5);
  CHECK(read.skipped.samples_by_counter == std::map<std::uint32_t, std::uint64_t>{{0, 5}});
  CHECK((read.skipped.first_ns == 5 && read.skipped.last_ns == 30));
  for (auto at = recording.starts[2]; at < recording.bytes.size(); ++at) {
    recording.bytes[at] ^= 1;
    CHECK_FALSE(ReadRecording{recording, counts_alone}.status.complete);
    recording.bytes[at] ^= 1;
  }
}

TEST_CASE("late records are counted alike, whether or not the blocks before them were unpacked") {
  BuiltRecording recording{arm32_abi};
  recording.events(0, {10, 30, GENERATE(std::uint64_t{30}, std::uint64_t{70})});
  recording.mark(40);
  recording.events(1, {20, 25, 35, 50});
  recording.end(80);
  CHECK(ReadRecording{recording, GENERATE(Need{}, counts_alone)}.status.irregular ==
        Irregular{{"records that came late, and are out of time order", 2}});
}

TEST_CASE("a snapshot's counts and windows leave out what lies beyond its limits") {
  BuiltRecording recording{arm32_abi};
  recording.add(wire::Snapshot{"signal", 30, 20, 45});
  recording.events(0, {10, 30});
  recording.events(0, {40, 50});
  recording.end(60);
  const ReadRecording counted{recording, counts_alone};
  CHECK(counted.records == "event:30@0 event:40@0");
  CHECK_FALSE(counted.skipped.any());
  CHECK(ReadRecording{recording, Need{{35, 55}}}.records == "event:40@0");
}

TEST_CASE("a declared stream's records merge by time, and a record that overruns its block is lost") {
  BuiltRecording recording{each_recorded_abi(), {type_of(StreamKind::events), ticks_type()}};
  recording.ticks({10, 30}, true);
  recording.events(0, {20});
  recording.end(40);
  const ReadRecording read{recording.bytes};
  CHECK(read.records == "ticks=abcd:10@3 event:20@0 ticks=abcd:30@3 damaged(1 since 10):30@3");
  CHECK(read.status.irregular == Irregular{{"damaged blocks", 1}});
  CHECK(open_recording(memory_source(recording.bytes))->device().streams == std::vector{ticks_type()});
}

TEST_CASE("a loss takes its name and unit from its stream's declaration") {
  BuiltRecording recording{arm32_abi, {ticks_type()}};
  for (const auto kind : {ticks_kind, StreamKind{201}, StreamKind::stacks}) {
    recording.lose({{kind}, LossCause::spool_full, 1, 2, kind == ticks_kind ? 3 : 1});
  }
  const auto input = open_recording(memory_source(recording.bytes));
  std::string text;
  while (const Record* record = input->next()) {
    const auto& loss = std::get<Loss>(record->body);
    text += loss.type().name + ": " + LossFigure{loss.type(), loss.count.value()}.text() + "; ";
  }
  CHECK(text == "ticks: 3 ticks of the toy; unknown: 1 record; stacks: 1 stack copy; ");
}

TEST_CASE("a snapshot's window applies to a declared stream and its losses") {
  BuiltRecording recording{arm32_abi, {ticks_type()}};
  recording.add(wire::Snapshot{"signal", 30, 20, 45});
  recording.lose({{ticks_kind}, LossCause::spool_full, 1, 5, 3});
  recording.ticks({10, 20, 45, 50});
  recording.lose({{ticks_kind}, LossCause::spool_full, 25, 30, 4});
  recording.end(60);
  CHECK(ReadRecording{recording.bytes}.records == "ticks=abcd:20@3 lost(4 since 25):30@0 ticks=abcd:45@3");
}

TEST_CASE("a declared stream's blocks are skipped unless they hold state, and count as no events") {
  const auto priority = GENERATE(StreamPriority::bulk, StreamPriority::state);
  BuiltRecording recording{arm32_abi, {ticks_type(priority)}};
  recording.ticks({10});
  recording.end(60);
  const ReadRecording read{recording, GENERATE(counts_alone, Need{{20, 30}})};
  CHECK(read.records == (priority == StreamPriority::state ? "ticks=abcd:10@3" : ""));
  CHECK((read.status.complete && !read.skipped.any()));
}

TEST_CASE("a declaration cannot replace a type, take its name, or go beyond the limits") {
  const auto with = [](int kind, std::string name) {
    auto type = ticks_type();
    type.kind = static_cast<StreamKind>(kind);
    type.name = std::move(name);
    return type;
  };
  std::vector declared{with(200, "a\x1b[2J\n"),
                       with(200, "a\x1b[2J\n"),
                       with(200, "twice"),
                       with(1, "mine"),
                       with(201, "samples"),
                       with(202, ""),
                       with(203, std::string(65, 'x'))};
  for (int kind = 100; kind < 170; ++kind) declared.push_back(with(kind, std::to_string(kind)));
  BuiltRecording recording{arm32_abi, declared};
  recording.events(0, {5});
  recording.ticks({10});
  recording.garbage(StreamKind{203}, 20, 20);
  recording.end(30);
  const ReadRecording read{recording.bytes};
  CHECK(read.records == "event:5@0 a\\x1b[2J\\x0a=abcd:10@3 damaged(? since ?):30");
  CHECK(read.status.irregular == Irregular{{"unusable declarations of streams", 5 + 7}, {"blocks of unknown kind", 1}});
  CHECK(open_recording(memory_source(recording.bytes))->device().streams.size() == wire::most_declared_streams);
}

TEST_CASE("a window unpacks only the blocks that bear on it") {
  const bool names_are_in_doubt = GENERATE(false, true);
  BuiltRecording recording{arm32_abi};
  if (names_are_in_doubt) recording.lose({{StreamKind::tasks, 0, 0}, LossCause::ring_full, 1, 2, 3});
  recording.maps(5);
  recording.samples(0, {8});
  recording.garbage(StreamKind::events, 10, 3 * second - 1);
  recording.samples(0, {2 * second});
  recording.events(1, {3 * second});
  recording.events(1, {4 * second});
  recording.garbage(StreamKind::events, 4 * second + 1, 5 * second);
  recording.garbage(StreamKind::samples, 4 * second + 1, 5 * second);
  recording.end(6 * second);
  const std::string maps = "/a(77 5 abcdef):5@0 /a(77 5 ):5@0 ";
  const ReadRecording read{recording, Need{{3 * second, 4 * second}}};
  CHECK(read.records == (names_are_in_doubt ? "lost(3 since 1):2@0 " + maps + "sample:8@0 " : maps) +
                            "sample:2000000000@0 event:3000000000@1 event:4000000000@1");
  CHECK((read.status.complete && read.status.irregular.empty()));
}

TEST_CASE("reading stops well after a window, but only if the file's end shows that no loss is to come") {
  const std::string ending = GENERATE("indexed", "no index", "counted loss", "uncounted loss");
  BuiltRecording recording{arm32_abi};
  recording.events(0, {10});
  recording.mark(second);
  recording.events(1, {15});
  recording.mark(20 * second);
  recording.add(wire::Notice{"far"});
  std::string expected = "event:10@0 event:15@1";
  if (ending.ends_with("loss")) {
    const auto count = ending == "counted loss" ? std::optional<std::uint64_t>{7} : std::nullopt;
    recording.lose({{StreamKind::events, 0, 0}, LossCause::ring_full, 1, 30 * second, count});
    expected += std::string{" lost("} + (count ? "7" : "?") + " since 1):30000000000@0";
  }
  recording.end(30 * second);
  if (ending != "no index") recording.index();
  const ReadRecording read{recording, Need{{0, 20}}};
  CHECK(read.records == expected);
  CHECK(read.status.notices.empty() == (ending == "indexed"));
  CHECK(read.status.complete);
}

// The recording as a writer stores it, with each block and watermark swollen by bytes that a reader ignores.
struct StoredRecording {
  explicit StoredRecording(const BuiltRecording& recording) {
    const test::ScratchFolder folder;
    wire::RecordingWriter writer{folder.path() + "/a.sonde"};
    wire::FrameParser parser;
    parser.feed(ByteView{recording.bytes}.subspan(wire::preamble_size));
    while (auto frame = parser.next()) {
      if (frame->type == wire::FrameType::block || frame->type == wire::FrameType::watermark) {
        frame->payload.resize(frame->payload.size() + 9000);
      }
      writer.write(*frame);
    }
    writer.close();
    bytes = test::read_bytes(writer.path());
    index = read_index(*memory_source(bytes));
  }

  Bytes with(std::vector<wire::BulkStretch> stretches) const {
    Bytes file{bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(index.own_offset)};
    wire::append_frame(file, wire::encode(wire::Index{index.entries, index.own_offset, std::move(stretches)}));
    return file;
  }

  Bytes bytes;
  wire::Index index;
};

// All that a reader of the window is told.
std::string seen_through(const Bytes& file, TimeRange window) {
  const ReadRecording read{memory_source(file), Need{window}};
  auto seen = read.records + "; " + read.status.cut_reason + "; " + join(read.status.notices, ",");
  for (const auto& [what, count] : read.status.irregular) seen += "; " + what + ": " + std::to_string(count);
  return seen;
}

// A round a second, with all that can come between blocks. Some of it is late.
BuiltRecording eventful_rounds(unsigned seed, std::uint64_t rounds) {
  std::minstd_rand random{seed};
  BuiltRecording recording{arm32_abi, {ticks_type(StreamPriority::state)}};
  for (std::uint64_t round = 1; round <= rounds; ++round) {
    const auto now = round * second;
    for (std::uint32_t cpu = 0; cpu < 3; ++cpu) {
      recording.events(cpu, {now + cpu, now + 50, now + random() % 3 * second + 60});
      if (cpu == 1) recording.samples(0, {now + 7});
      const auto time_ns = now - random() % 2 * (random() % 3 == 0 ? second : second / 2) + random() % 100;
      const auto kind = random() % 60;
      if (kind == 0) recording.events(3, {time_ns});
      if (kind == 1) recording.maps(time_ns);
      if (kind == 2) recording.ticks({time_ns});
      if (kind == 3) recording.add(wire::Scan{{{40, time_ns, true, {{41, "worker"}}, {}}}});
      if (kind == 4) recording.add(wire::Notice{"hello"});
      if (kind == 5) recording.lose({{StreamKind::events, 0, cpu}, LossCause::ring_full, 1, time_ns, 3});
      if (kind == 6 && seed % 4 == 0) recording.lose({{StreamKind::tasks}, LossCause::ring_full, 1, time_ns, 3});
    }
    recording.mark(now + 55);
  }
  recording.end((rounds + 3) * second);
  return recording;
}

TEST_CASE("seeking changes nothing that a window gives") {
  const StoredRecording stored{eventful_rounds(GENERATE(range(1U, 21U)), 30)};
  REQUIRE(!stored.index.stretches.empty());
  const auto without_stretches = stored.with({});
  for (std::uint64_t from_ns = 0; from_ns < 34 * second; from_ns += 3 * second) {
    const TimeRange window{from_ns, from_ns + second + 50};
    CHECK(seen_through(stored.bytes, window) == seen_through(without_stretches, window));
  }
}

BuiltRecording plain_rounds() {
  BuiltRecording recording{arm32_abi};
  for (std::uint64_t now = second; now <= 60 * second; now += second) {
    recording.events(0, {now});
    if (now == 20 * second) recording.maps(now);
    recording.mark(now);
  }
  recording.end(60 * second);
  return recording;
}

TEST_CASE("a window does not read the stretches far from it, and a whole reading does") {
  StoredRecording stored{plain_rounds()};
  for (const auto& stretch : stored.index.stretches) {
    if (stretch.latest_ns > 38 * second && stretch.latest_ns < 55 * second) continue;
    std::ranges::fill(std::span{stored.bytes}.subspan(stretch.offset, stretch.size()), 0);
  }
  CHECK(seen_through(stored.bytes, {40 * second, 40 * second}) ==
        "/a(77 5 abcdef):20000000000@0 /a(77 5 ):20000000000@0 event:40000000000@0; ; ");
  CHECK(ReadRecording{memory_source(stored.bytes), {}}.status.damaged);
  CHECK(ReadRecording{memory_source(stored.bytes), {.only_counts = true}}.status.damaged);
}

TEST_CASE("damage between stretches is told as it is without them") {
  StoredRecording stored{plain_rounds()};
  const auto& stretches = stored.index.stretches;
  const auto before_maps = std::ranges::adjacent_find(stretches, [](auto& a, auto& b) { return a.end != b.offset; });
  REQUIRE(before_maps != stretches.end());
  stored.bytes[std::next(before_maps)->offset - 1] ^= 1;
  const TimeRange window{GENERATE(21U, 40U) * second, 41 * second};
  CHECK_THAT(seen_through(stored.bytes, window), Catch::Contains("missing or damaged frames: 1"));
  CHECK(seen_through(stored.bytes, window) == seen_through(stored.with({}), window));
}

TEST_CASE("stretches that run backwards or out of the file are not followed") {
  const StoredRecording stored{plain_rounds()};
  auto stretches = stored.index.stretches;
  const std::vector<std::uint64_t> ends{stretches[0].offset, stretches[1].offset, stored.bytes.size()};
  stretches[1].end = ends[GENERATE(0U, 1U, 2U)];
  const TimeRange window{59 * second, 60 * second};
  CHECK(seen_through(stored.with(stretches), window) == seen_through(stored.with({}), window));
}

TEST_CASE("a change to the catalog or the symbols is announced first") {
  BuiltRecording recording{arm32_abi};
  recording.mark(5);
  recording.add(wire::Scan{{{wire::Process::kernel_pid, 20, false, {}, {}}}});
  recording.add(wire::Texts{{{wire::TextKind::kallsyms, "", "bf000000 t probe [demo]\n"}}});
  recording.events(0, {10, 30});
  recording.end(60);
  const auto input = open_recording(memory_source(recording.bytes));
  std::string order;
  input->call_before_change([&] { order += input->kernel_symbols().empty() ? "change " : "too late "; });
  while (const Record* record = input->next()) order += record_label(*record) + " ";
  CHECK(order == "change change event:10@0 change scanned:20 event:30@0 ");
  CHECK_FALSE(input->kernel_symbols().empty());
}

TEST_CASE("unknown and repeated frames are skipped and counted") {
  BuiltRecording recording{arm32_abi};
  recording.add_frame({wire::FrameType{0x55}, false, 0, {1, 2, 3}});
  recording.events(0, {10});
  const auto block = ByteView{recording.bytes}.subspan(recording.starts.back());
  append(recording.bytes, Bytes{block.begin(), block.end()});
  recording.end(20);
  const ReadRecording read{recording.bytes};
  CHECK(read.records == "event:10@0");
  CHECK(read.status.irregular == Irregular{{"frames of unknown type", 1}, {"repeated frames", 1}});
  CHECK(read.status.complete);
}

TEST_CASE("a second recording in the same file is not taken for more of the first") {
  BuiltRecording recording{arm32_abi};
  recording.events(0, {10});
  recording.end(20);
  append(recording.bytes, three_rounds(arm32_abi).bytes);
  const ReadRecording read{recording.bytes};
  CHECK(read.records == "event:10@0");
  CHECK(read.status.irregular.at("frames after the closing one") == 9);
}

TEST_CASE("a damaged frame costs only itself, and leaves a loss that covers what it held") {
  const auto recording = three_rounds(each_recorded_abi());
  for (auto position = recording.starts[4]; position < recording.starts[5]; ++position) {
    CAPTURE(position);
    auto bytes = recording.bytes;
    bytes[position] ^= 0xff;
    const ReadRecording read{bytes};
    REQUIRE(read.records == "event:100@0 event:160@0 event:300@0 damaged(? since 130):330 event:360@0");
    REQUIRE(read.status.cut_reason == "frames in the middle are missing or unreadable");
    REQUIRE(read.status.irregular.at("damaged bytes") == recording.starts[5] - recording.starts[4]);
  }
}

TEST_CASE("damage just before a cut lasts as long as the records do") {
  auto recording = three_rounds(arm32_abi);
  recording.bytes[recording.starts[4]] = 0;
  recording.bytes.resize(recording.starts[7]);
  CHECK(ReadRecording{recording.bytes}.records ==
        "event:100@0 event:160@0 event:300@0 damaged(? since 130):360 event:360@0");
}

TEST_CASE("a block that holds less than it says, or that no description fits, leaves a loss") {
  BuiltRecording recording{arm32_abi};
  recording.events(0, {10, 20}, 3);
  recording.samples(0, {25}, 2);
  recording.end(30);
  const ReadRecording read{recording.bytes};
  CHECK(read.records == "event:10@0 event:20@0 damaged(3 since 10):20@0 damaged(? since ?):30");
  CHECK(read.status.irregular == Irregular{{"damaged blocks", 1}, {"blocks of unknown kind", 1}});
}

TEST_CASE("past the reader's memory limit, a block is lost instead of unpacked") {
  ReadStatus status;
  RunContext context{{}, nullptr, &status, 0};
  context.description.word_size = 4;
  Bytes comm{3, 0, 0, 0, 0, 0, 24, 0};
  comm.resize(24);
  const wire::Block block{
      {StreamKind::tasks}, 0, 0, 1, wire::Codec::zstd, wire::Compressor{wire::Effort::light}.compress(comm)};
  CHECK(std::holds_alternative<ThreadNamed>(block_run(block, context)->next()->body));
  CHECK(context.waiting_bytes == 0);
  context.waiting_bytes = RunContext::most_held_bytes;
  CHECK(record_label(*block_run(block, context)->next()) == "damaged(1 since 0):0@0");
}

TEST_CASE("a recording cut at any byte gives its whole blocks, and says that it is cut") {
  const auto recording = three_rounds(each_recorded_abi());
  for (std::size_t size = 1; size < recording.bytes.size(); ++size) {
    CAPTURE(size);
    std::string expected = size >= recording.starts[3] ? "event:100@0 event:160@0" : "";
    if (size >= recording.starts[5]) expected += " event:200@0 event:260@0";
    if (size >= recording.starts[7]) expected += " event:300@0 event:360@0";
    const ReadRecording read{ByteView{recording.bytes}.first(size)};
    REQUIRE(read.records == expected);
    REQUIRE_FALSE(read.status.complete);
    REQUIRE(read.status.cut_reason.starts_with("it ends "));
  }
  CHECK(ReadRecording{recording.bytes}.status.complete);
}

TEST_CASE("a newer version and a damaged description are errors") {
  auto bytes = three_rounds(arm32_abi).bytes;
  bytes[50] ^= 1;
  CHECK_THROWS_WITH(ReadRecording{bytes}, Catch::StartsWith("a pipe has a damaged description"));
  bytes[8] = 2;
  CHECK_THROWS_WITH(ReadRecording{bytes}, Catch::StartsWith("a pipe uses format version 2"));
}

}  // namespace
}  // namespace sonde
