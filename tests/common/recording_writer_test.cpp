#include "common/wire/recording_writer.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <catch2/catch.hpp>

#include "common/wire/archive.hpp"
#include "common/wire/clocks.hpp"
#include "tests/support/support.hpp"

namespace sonde::wire {
namespace {

using FileNames = std::vector<std::string>;

TEST_CASE("losses are summed in the units that the description declares, as printable text") {
  const test::ScratchFolder folder;
  RecordingWriter writer{folder.path() + "/a.sonde"};
  Description description;
  description.streams = {{StreamKind{200}, "ticks", "tick", "ticks\x1b", StreamEncoding::timed_records}};
  writer.write(encode(description));
  for (const auto kind : {StreamKind{200}, StreamKind{200}, StreamKind{201}, StreamKind::tasks}) {
    writer.write(encode(Loss{{kind}, LossCause::spool_full, 0, 0, 1}));
  }
  CHECK(writer.losses().texts() == std::vector<std::string>{"1 task record", "2 ticks\\x1b", "1 record"});
}

TEST_CASE("the index agrees with a scan of the file") {
  const test::ScratchFolder folder;
  const auto path = folder.path() + "/a.sonde";
  RecordingWriter writer{path};
  writer.write(encode(Started{}));
  // Each round takes just over 300,000 bytes, so every fourth passes another MiB.
  for (std::uint64_t round = 1; round <= 10; ++round) {
    writer.write(encode(Loss{{StreamKind::events}, LossCause::ring_full, 0, 0, 2}));
    writer.write(encode(Block{{StreamKind::samples}, 0, 5, 1, Codec::zstd, {}}));
    writer.write(encode(Block{{StreamKind::events}, 0, round * 100, 7, Codec::zstd, Bytes(300'000)}));
  }
  writer.write(encode(End{}));
  writer.close();

  const auto bytes = test::read_bytes(path);
  FrameParser parser;
  parser.feed(ByteView{bytes}.subspan(preamble_size));
  std::vector<std::uint64_t> offsets{preamble_size};
  Frame last;
  while (auto frame = parser.next()) {
    offsets.push_back(offsets.back() + frame->wire_size());
    last = std::move(*frame);
  }
  REQUIRE(offsets.size() == 34);
  CHECK(offsets.back() == bytes.size());
  CHECK(load<std::uint64_t>(&bytes[bytes.size() - 8], std::endian::little) == offsets[32]);
  CHECK(last.wire_size() <= RecordingWriter::index_size_bound(bytes.size()));

  const auto entries = decode<Index>(last).value().entries;
  REQUIRE(entries.size() == 2);
  CHECK(entries[0].offset == offsets[13]);
  CHECK(entries[0].latest_ns == 400);
  CHECK(entries[0].totals == Totals{28, 4, 8, true});
  CHECK(entries[1].offset == offsets[25]);
  CHECK(entries[1].latest_ns == 800);
  CHECK(entries[1].totals == Totals{56, 8, 16, true});
}

// Numbers the frames, and gives the index that the writer closes with.
Index index_after(std::vector<Frame> frames, std::uint64_t spare_room = 0) {
  const test::ScratchFolder folder;
  RecordingWriter writer{folder.path() + "/a.sonde"};
  writer.set_spare_room(spare_room);
  for (Frame& frame : frames) {
    if (frame.type != FrameType::round_trip) frame.sequence = writer.sequence() + 1;
    writer.write(frame);
  }
  const auto size = writer.size();
  writer.close();
  const auto bytes = test::read_bytes(writer.path());
  FrameParser parser;
  parser.feed(ByteView{bytes}.subspan(size));
  return decode<Index>(parser.next().value()).value();
}

Frame block_of(StreamKind kind, std::uint64_t first_ns, std::uint64_t last_ns, std::size_t size = 20'000) {
  return encode(Block{{kind}, first_ns, last_ns, 1, Codec::zstd, Bytes(size)});
}

TEST_CASE("a stretch holds no state, and no block that a late record may come before") {
  const auto mark = encode(Watermark{10});
  const auto events = block_of(StreamKind::events, 10, 20);
  const auto tasks = block_of(StreamKind::tasks, 25, 25);
  const auto index = index_after({mark, events, encode(Watermark{20}), tasks, block_of(StreamKind::events, 20, 30)});
  CHECK(index_after({mark, events, block_of(StreamKind::tasks, 9, 9)}).stretches.empty());
  REQUIRE(index.stretches.size() == 2);
  const BulkStretch& first = index.stretches[0];
  CHECK(first.offset == preamble_size + mark.wire_size());
  CHECK(first.size() == events.wire_size() + mark.wire_size());
  CHECK((first.sequence == 3 && first.latest_ns == 20 && first.watermark_ns == 20));
  CHECK(index.stretches[1].offset == first.end + tasks.wire_size());
}

TEST_CASE("stretches take only the room that round trips have left, and need true totals") {
  const std::vector frames{encode(Watermark{10}), block_of(StreamKind::events, 10, 20),
                           encode(RoundTrip{std::string(900, 'a')})};
  const auto trip_size = frames.back().wire_size();
  CHECK(index_after(frames).stretches.empty());
  CHECK(index_after(frames, trip_size + 39).stretches.empty());
  const auto index = index_after(frames, trip_size + 40);
  CHECK(index.stretches.size() == 1);
  auto longer = index;
  longer.stretches.emplace_back();
  CHECK(encode(longer).wire_size() - encode(index).wire_size() == StretchFinder::stored_size);

  CHECK(index_after({frames[0], frames[1], encode(End{20, {1}, ""})}).stretches.size() == 1);
  CHECK(index_after({frames[0], frames[1], encode(End{20, {2}, ""})}).stretches.empty());
}

TEST_CASE("the stretches of a long file are joined, and still cover it") {
  StretchFinder finder;
  auto frame = encode(Watermark{1});
  frame.payload.resize(300'000);
  std::uint64_t end = 0;
  for (frame.sequence = 1; frame.sequence <= 2 * StretchFinder::most_stretches; ++frame.sequence) {
    finder.add(frame, end += frame.wire_size(), {});
  }
  const auto stretches = finder.list(UINT64_MAX);
  CHECK(stretches.size() <= StretchFinder::most_stretches);
  std::uint64_t covered = 0;
  for (const BulkStretch& stretch : stretches) covered += stretch.size();
  CHECK(covered == end - frame.wire_size());
  CHECK(stretches.back().sequence == frame.sequence - 1);
}

TEST_CASE("only a recording that ends replaces a file") {
  const test::ScratchFolder folder;
  const auto path = folder.write("a", "precious");
  std::optional<RecordingWriter> writer{path};
  writer->write(encode(Description{}));

  SECTION("one that never starts leaves nothing") {
    writer->close();
    writer.reset();
    CHECK(list_folder(folder.path()) == FileNames{"a"});
    CHECK(read_file(path) == "precious");
  }
  SECTION("one that breaks off stays beside it") {
    writer->write(encode(Started{}));
    writer->close();
    CHECK(writer->path() == path + ".part");
    writer.reset();
    CHECK(has_magic(test::read_bytes(path + ".part")));
    CHECK(read_file(path) == "precious");
  }
  SECTION("one that ends takes its place when closed") {
    writer->write(encode(Started{}));
    writer->write(encode(End{}));
    CHECK(read_file(path) == "precious");
    writer->close();
    CHECK(list_folder(folder.path()) == FileNames{"a"});
    CHECK(has_magic(test::read_bytes(path)));
  }
}

TEST_CASE("an output takes a free name once it is kept, for its owner alone") {
  const test::ScratchFolder folder;
  OutputFile file{folder.path() + "/a"};
  CHECK(list_folder(folder.path()) == FileNames{"a.part"});
  file.keep();
  CHECK(list_folder(folder.path()) == FileNames{"a"});
  struct stat status {};
  REQUIRE(::stat(file.current_path().c_str(), &status) == 0);
  CHECK((status.st_mode & 0777) == 0600);
}

TEST_CASE("an output spares an earlier part file") {
  const test::ScratchFolder folder;
  const auto part = folder.write("a.part", "all that is left");
  CHECK(OutputFile{folder.path() + "/a"}.current_path() == part + "2");
  CHECK(list_folder(folder.path()) == FileNames{"a.part"});
  CHECK(read_file(part) == "all that is left");
}

TEST_CASE("an output replaces what a symbolic link leads to") {
  const test::ScratchFolder folder;
  const auto target = folder.write("disk/a", "old");
  const auto link = folder.path() + "/link";
  REQUIRE(::symlink("disk/a", link.c_str()) == 0);
  OutputFile file{link};
  file.write(as_bytes("new"));
  file.commit();
  CHECK(read_file(target) == "new");
}

TEST_CASE("an output that cannot be made names the cause") {
  const test::ScratchFolder folder;
  CHECK_THROWS_WITH(OutputFile{folder.path()}, Catch::EndsWith("name a file, not a folder"));
  CHECK_THROWS_WITH(OutputFile{folder.path() + "/no/a"},
                    Catch::EndsWith("/no/a: No such file or directory; check the path"));
  CHECK_THROWS_WITH(OutputFile{""}, Catch::Contains("name is empty"));
}

}  // namespace
}  // namespace sonde::wire
