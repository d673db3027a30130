#include "common/wire/page_codec.hpp"

#include <map>
#include <random>

#include <catch2/catch.hpp>

#include "common/abi/trace_page.hpp"

namespace sonde::wire {
namespace {

using Words = std::vector<std::uint32_t>;

Bytes page_of(const Words& words, TargetAbi abi, std::uint64_t time_ns) {
  Bytes page;
  append_unsigned(page, time_ns, 8, abi.byte_order);
  append_unsigned(page, 4 * words.size(), abi.word_bytes(), abi.byte_order);
  for (const auto word : words) append_unsigned(page, word, 4, abi.byte_order);
  return page;
}

Block packed_pages(PagePacker& packer, ByteView pages, Packing packing) {
  static Compressor compressor{Effort::dense};
  Block block;
  packer.split(pages, block);
  packer.pack(compressor, packing, block);
  return block;
}

// Mostly events that resemble earlier ones, with every other kind of record among them, and some damage.
Bytes random_pages(std::mt19937& chance, TargetAbi abi) {
  const auto below = [&](std::uint32_t limit) { return static_cast<std::uint32_t>(chance() % limit); };
  const auto of_any_size = [&] { return static_cast<std::uint32_t>(chance()) >> below(32); };
  const auto kinds = 1U << below(11);
  Words payload(40);
  Bytes pages;
  for (auto count = below(12); count > 0; --count) {
    Words words;
    for (auto events = below(120); events > 0; --events) {
      const auto type = below(20) == 0 ? below(32) : 2 + below(kinds) % 27;
      words.push_back(join_event_header({type, of_any_size() >> 5}, abi.byte_order));
      auto size = type;
      if (type == 0 || type > 28) {
        size = type < 30 ? below(40) : 0;
        words.push_back(type < 30 ? 4 * size + 4 : of_any_size());
      }
      for (auto changes = below(6); changes > 0; --changes)
        payload[below(28)] += below(2) == 0 ? of_any_size() : 0 - of_any_size();
      payload[0] = below(kinds);
      words.insert(words.end(), payload.begin(), payload.begin() + size);
    }
    append(pages, page_of(words, abi, chance()));
  }
  if (!pages.empty() && below(4) == 0) pages[chance() % pages.size()] ^= static_cast<std::uint8_t>(1U << below(8));
  if (below(4) == 0) pages.resize(below(2) == 0 ? chance() % (pages.size() + 1) : pages.size() + below(9));
  return pages;
}

TEST_CASE("columns are laid out as the format says") {
  const TargetAbi abi{WordSize::bits32, GENERATE(std::endian::little, std::endian::big)};
  const auto header = [&](std::uint32_t delta) { return join_event_header({5, delta}, abi.byte_order); };
  const auto page = page_of({header(0x1234), 0x01020304, 7, 0, 0, 0xc0000000,   //
                             header(0x2abcd), 0x01020304, 7, 0, 0, 0xbfffffff,  //
                             header(0x7654321), 0x01020304, 300, 0, 0, 0xc000ffff},
                            abi, 1000);
  Bytes expected{84, 0, 0, 0, 12, 0, 0, 0, 25, 0, 0, 0, 3, 0, 0, 0};
  append(expected, Bytes{255, /* new slot */ 254, 5, 4, 3, 2, 1, 0b1001, /* slot 0 */ 0, 0b1000, 0, 0b1001});
  expected.push_back(24);  // A literal of 12 bytes: the page's header.
  append(expected, ByteView{page}.first(12));
  append(expected, Bytes{255, 0, 0, 0, 0xc0, /* pid + 7 */ 14});
  append(expected, Bytes{/* - 1 */ 1});
  append(expected, Bytes{/* + 0x10000 */ 0xc2, 0, 0, /* pid + 293 */ 0x82, 0x4a});
  append(expected, Bytes{0x34, 0xcd, 0x21, /* the rest of each time */ 0x12, 0xf2, 0xab, 0xff, 0x43, 0x65, 0x07});

  PagePacker packer{abi};
  const auto block = packed_pages(packer, page, Packing::light);
  CHECK(block.codec == Codec::columns);
  CHECK(block.data == expected);
  CHECK(block.count == 3);
  CHECK(block.first_ns == 1000 + 0x1234);
  CHECK(block.last_ns == 1000 + 0x1234 + 0x2abcd + 0x7654321);
  CHECK(unpack_block(Codec::columns, expected, abi.byte_order) == page);
  for (std::size_t size = 0; size < expected.size(); ++size)
    CHECK_FALSE(unpack_block(Codec::columns, ByteView{expected}.first(size), abi.byte_order));
}

TEST_CASE("any bytes survive the codec on every ABI, and are counted as the walker counts them") {
  const TargetAbi abi{GENERATE(WordSize::bits32, WordSize::bits64), GENERATE(std::endian::little, std::endian::big)};
  std::mt19937 chance{6};
  PagePacker packer{abi};
  std::map<Codec, int> uses;
  for (int round = 0; round < 400; ++round) {
    auto pages = random_pages(chance, abi);
    if (round % 20 == 0) std::ranges::generate(pages, [&] { return static_cast<std::uint8_t>(chance()); });
    const auto block = packed_pages(packer, pages, static_cast<Packing>(round % 3));
    ++uses[block.codec];
    REQUIRE((unpack_block(block.codec, block.data, abi.byte_order) == pages));

    std::vector<std::uint64_t> times;
    ByteView rest = pages;
    while (const auto page = parse_trace_page(rest, abi)) {
      rest = rest.subspan(page->used_size);
      for (PageEvents events{*page, abi.byte_order}; events.next();) times.push_back(events.time_ns());
    }
    REQUIRE(block.count == times.size());
    if (times.empty()) continue;
    REQUIRE(block.first_ns == std::ranges::min(times));
    REQUIRE(block.last_ns == std::ranges::max(times));
  }
  CHECK(uses[Codec::columns] > 20);
  CHECK(uses[Codec::zstd_columns] > 20);
}

TEST_CASE("a block that is kept open is as good as one made at once, though its first pages are gone") {
  const TargetAbi abi{GENERATE(WordSize::bits32, WordSize::bits64), GENERATE(std::endian::little, std::endian::big)};
  std::mt19937 chance{7};
  Compressor compressor{Effort::dense};
  PagePacker packer{abi};
  int additions = 0;
  for (int round = 0; round < 30; ++round) {
    Bytes all;
    Block block;
    for (bool is_first = true; is_first || packer.keep_open(); is_first = false) {
      auto pages = random_pages(chance, abi);
      ByteView rest = pages;
      while (const auto page = parse_trace_page(rest, abi)) rest = rest.subspan(page->used_size);
      pages.resize(pages.size() - rest.size());
      REQUIRE(pages.size() <= PagePacker::largest_addition);
      is_first ? packer.split(pages, block) : packer.split_more(pages, block);
      additions += is_first ? 0 : 1;
      append(all, pages);
      packer.keep_open();
      std::ranges::fill(pages, 0x55);
    }
    const auto packing = static_cast<Packing>(round % 3);
    packer.pack(compressor, packing, block);
    REQUIRE((unpack_block(block.codec, block.data, abi.byte_order) == all));
    const auto at_once = packed_pages(packer, all, packing);
    CHECK(std::tie(block.count, block.first_ns, block.last_ns) ==
          std::tie(at_once.count, at_once.first_ns, at_once.last_ns));
    CHECK(block.data.size() <= at_once.data.size() + 64);
  }
  CHECK(additions > 30);
}

TEST_CASE("long events are compressed even by the light codec") {
  const TargetAbi abi{WordSize::bits32, std::endian::little};
  Words words;
  for (int event = 0; event < 8; ++event) {
    words.insert(words.end(), {0, 404});
    words.resize(words.size() + 100, 0x41414141);
  }
  PagePacker packer{abi};
  const auto block = packed_pages(packer, page_of(words, abi, 0), Packing::light);
  CHECK(block.count == 8);
  CHECK(block.data.size() < 100);
}

}  // namespace
}  // namespace sonde::wire
