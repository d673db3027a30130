#include "common/wire/recording_writer.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <catch2/catch.hpp>

#include "common/wire/archive.hpp"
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
