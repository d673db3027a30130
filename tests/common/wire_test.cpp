#include <sys/resource.h>

#include <catch2/catch.hpp>
#include <zstd.h>

#include "common/base/text.hpp"
#include "common/wire/archive.hpp"
#include "common/wire/control.hpp"
#include "common/wire/messages.hpp"

namespace sonde::wire {
namespace {

using Sequences = std::vector<std::uint64_t>;

// Spaces are ignored.
Bytes from_hex(std::string hex) {
  std::erase(hex, ' ');
  Bytes bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    bytes.push_back(parse_number<std::uint8_t>(hex.substr(i, 2), 16).value());
  }
  return bytes;
}

Frame hex_frame(FrameType type, const std::string& hex) { return {type, false, 0, from_hex(hex)}; }

// Five frames of 68 bytes, numbered from 1. Their payloads are full of sync words.
constexpr std::size_t small_frame_size = 68;
Bytes five_frames() {
  Bytes payload;
  for (int i = 0; i < 10; ++i) append(payload, from_hex("f553469d"));
  Bytes bytes;
  for (std::uint64_t sequence = 1; sequence <= 5; ++sequence) {
    append_frame(bytes, {FrameType::notice, false, sequence, payload});
  }
  return bytes;
}

Sequences feed_all(FrameParser& parser, ByteView bytes) {
  parser.feed(bytes);
  Sequences found;
  while (const auto frame = parser.next()) found.push_back(frame->sequence);
  return found;
}

long peak_memory_kib() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

TEST_CASE("the preamble and a frame have the documented bytes") {
  Bytes bytes;
  append_preamble(bytes);
  CHECK(bytes == from_hex("89 534f4e4445 0d0a 01000000"));

  // The two checksums come from libxxhash, called from Python.
  const auto expected = from_hex("f553469d 0600 0100 03000000 0807060504030201 ff53d132 ff105c22 616263");
  bytes.clear();
  append_frame(bytes, {FrameType::block, true, 0x0102030405060708, {'a', 'b', 'c'}});
  CHECK(bytes == expected);

  FrameParser parser;
  parser.feed(expected);
  const auto frame = parser.next().value();
  CHECK(frame.type == FrameType::block);
  CHECK(frame.compressed);
  CHECK(frame.sequence == 0x0102030405060708);
  CHECK(as_text(frame.payload) == "abc");
}

TEST_CASE("the magic is known from its first byte, and a newer version names the remedy") {
  CHECK(has_magic(from_hex("89")));
  CHECK(has_magic(from_hex("89534f4e44450d0a 63000000")));
  CHECK_FALSE(has_magic({}));
  CHECK_FALSE(has_magic(from_hex("89534f4e44450a01")));  // Copied in text mode.
  CHECK_FALSE(has_magic(as_bytes("SSH-2.0-")));

  CHECK_NOTHROW(check_version(from_hex("89534f4e44450d0a 01000000"), "a.sonde"));
  CHECK_THROWS_WITH(check_version(from_hex("89534f4e44450d0a 02000000"), "a.sonde"),
                    "a.sonde uses format version 2, newer than this program's 1; upgrade Sonde here");
  CHECK_THROWS_WITH(check_version(from_hex("89534f4e44450d0a 00000000"), "a.sonde"), Catch::Contains("damaged"));
}

TEST_CASE("a flipped bit anywhere costs its own frame and no other") {
  const auto whole = five_frames();
  for (std::size_t position = 0; position < whole.size(); ++position) {
    CAPTURE(position);
    auto bytes = whole;
    bytes[position] ^= 0x10;
    Sequences expected{1, 2, 3, 4, 5};
    std::erase(expected, position / small_frame_size + 1);
    FrameParser parser;
    REQUIRE(feed_all(parser, bytes) == expected);
    if (expected.back() == 5) REQUIRE(parser.damaged_bytes() == small_frame_size);
  }
}

TEST_CASE("a stream split at any byte gives each frame once it is whole") {
  const auto bytes = five_frames();
  for (std::size_t cut = 0; cut <= bytes.size(); ++cut) {
    CAPTURE(cut);
    FrameParser parser;
    REQUIRE(feed_all(parser, ByteView{bytes}.first(cut)).size() == cut / small_frame_size);
    REQUIRE(parser.inside_frame() == (cut % small_frame_size != 0));
    REQUIRE(feed_all(parser, ByteView{bytes}.subspan(cut)).size() == 5 - cut / small_frame_size);
    REQUIRE(parser.damaged_bytes() == 0);
  }
}

TEST_CASE("the parser finds its place again after the end of a frame is cut out") {
  const auto whole = five_frames();
  for (std::size_t kept = 1; kept < small_frame_size; ++kept) {
    CAPTURE(kept);
    Bytes bytes;
    append(bytes, ByteView{whole}.first(small_frame_size + kept));
    append(bytes, ByteView{whole}.subspan(2 * small_frame_size));
    FrameParser parser;
    const auto found = feed_all(parser, bytes);
    // A sound header is believed, so its length swallows the start of frame 3. With only the last sync word cut out,
    // that of frame 3 completes the payload.
    if (kept < frame_header_size) REQUIRE(found == Sequences{1, 3, 4, 5});
    if (kept >= frame_header_size) REQUIRE(found == (kept == 64 ? Sequences{1, 2, 4, 5} : Sequences{1, 4, 5}));
  }
}

TEST_CASE("a frame over the parser's limit is passed over") {
  Bytes bytes;
  append_frame(bytes, {FrameType::notice, false, 1, Bytes(101)});
  append_frame(bytes, {FrameType::notice, false, 2, Bytes(100)});
  FrameParser parser{100};
  CHECK(feed_all(parser, bytes) == Sequences{2});
  CHECK(parser.damaged_bytes() == 129);
}

TEST_CASE("a loss has the documented bytes") {
  const std::string head = "01 00000000 00000000 02 0100 03000000 05 1000000000000000 0807060504030281";
  Loss loss{{StreamKind::samples, 1, 3}, LossCause::spool_full, 0x10, 0x8102030405060708, 0x2a};
  CHECK(encode(loss).payload == from_hex(head + "00 2a00000000000000"));
  loss.count.reset();
  CHECK(encode(loss).payload == from_hex(head + "01"));

  const auto decoded = decode<Loss>(hex_frame(FrameType::loss, head + "00 2a00000000000000")).value();
  CHECK(decoded.stream == Stream{StreamKind::samples, 1, 3});
  CHECK(decoded.cause == LossCause::spool_full);
  CHECK(decoded.since_ns == 0x10);
  CHECK(decoded.until_ns == 0x8102030405060708);
  CHECK(decoded.count == 0x2a);
}

TEST_CASE("a structure's version precedes only its first use in a message") {
  const std::string hex =
      "01 00000000 0200000000000000"
      "00000000 01 0100000000000000 73 0200000000000000 6162"
      "03 0000000000000000 0100000000000000 63";
  CHECK(encode(Texts{{{TextKind::format, "s", "ab"}, {TextKind::kallsyms, "", "c"}}}).payload == from_hex(hex));
  const auto texts = decode<Texts>(hex_frame(FrameType::texts, hex)).value().texts;
  REQUIRE(texts.size() == 2);
  CHECK(texts[0].text == "ab");
  CHECK(texts[1].kind == TextKind::kallsyms);
}

TEST_CASE("a later version's extra fields are ignored, and a short or foreign message is refused") {
  const auto later = hex_frame(FrameType::watermark, "01 07000000 0500000000000000 ffff");
  CHECK(decode<Watermark>(later).value().time_ns == 5);
  CHECK_FALSE(decode<Started>(later));

  Request request;
  request.events = {{"sched", "pid == 1"}};
  request.pids = {1, 2};
  for (auto frame = encode(request); !frame.payload.empty();) {
    frame.payload.pop_back();
    REQUIRE_FALSE(decode<Request>(frame));
  }
}

TEST_CASE("a length is refused before memory is taken for it") {
  // Allocating either would throw.
  CHECK_FALSE(decode<Notice>(hex_frame(FrameType::notice, "01 00000000 ffffffffffffff7f 61")));
  CHECK_FALSE(decode<Scan>(hex_frame(FrameType::scan, "01 00000000 0000000000000010 61")));

  // Four million maps: fewer than the bytes that follow, but 450 MB in memory.
  auto frame = hex_frame(FrameType::scan,
                         "01 00000000 0100000000000000"
                         "00000000 01000000 0000000000000000 00 0000000000000000 00093d0000000000");
  frame.payload.resize(max_payload_size);
  const auto before = peak_memory_kib();
  CHECK_FALSE(decode<Scan>(frame));
  CHECK(peak_memory_kib() - before < 100'000);
}

TEST_CASE("zstd data must state a size within the limit, and hold just that") {
  // Magic, single segment, size 5, then one last block that repeats 'x' five times.
  CHECK(as_text(decompress(from_hex("28b52ffd 20 05 2b0000 78")).value()) == "xxxxx");
  CHECK_FALSE(decompress(from_hex("28b52ffd 20 06 2b0000 78")));
  CHECK_FALSE(decompress(from_hex("28b52ffd 20 04 2b0000 78")));
  CHECK_FALSE(decompress(from_hex("28b52ffd 00 00 2b0000 78")));                 // No size.
  CHECK_FALSE(decompress(from_hex("27b52ffd 20 05 400005 7878787878 c00000")));  // Of zstd 0.7.
  CHECK_FALSE(decompress({}));

  Compressor compressor{Effort::light};
  CHECK(decompress(compressor.compress(Bytes(max_payload_size))).value().size() == max_payload_size);
  const auto bomb = compressor.compress(Bytes(max_payload_size + 1));
  CHECK_FALSE(decompress(bomb));
  CHECK_FALSE(decode<Notice>({FrameType::notice, true, 0, bomb}));
}

TEST_CASE("a compressed message is a plain zstd frame") {
  Compressor compressor{GENERATE(Effort::light, Effort::dense)};
  const auto frame = encode(Notice{"hi"}, compressor);
  CHECK(frame.compressed);
  Bytes plain(15);
  REQUIRE(ZSTD_decompress(plain.data(), plain.size(), frame.payload.data(), frame.payload.size()) == plain.size());
  CHECK(plain == from_hex("01 00000000 0200000000000000 6869"));
  CHECK(decode<Notice>(frame).value().text == "hi");
}

}  // namespace
}  // namespace sonde::wire
