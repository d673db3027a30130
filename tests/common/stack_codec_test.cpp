#include "common/wire/stack_codec.hpp"

#include <random>

#include <catch2/catch.hpp>

namespace sonde::wire {
namespace {

Bytes encoded_copy(StackEncoder& encoder, const StackShape& shape, std::uint32_t thread, std::uint64_t address,
                   const StackCopy& copy) {
  Bytes out(shape.encoded_bound());
  const auto size = encoder.encode(thread, address, copy, out.data());
  REQUIRE(size <= out.size());
  out.resize(size);
  return out;
}

Bytes copy_of(ByteView bytes) { return {bytes.begin(), bytes.end()}; }

TEST_CASE("a stack copy is laid out as the format says, and only changed words travel") {
  const StackShape shape{8, 64};
  StackEncoder encoder{shape, 2};
  const Bytes registers{0, 0, 0, 0, 1, 2, 3, 4};
  Bytes memory(72);
  memory[44] = 0xaa;
  const Bytes first{0, 0, 8, /* registers */ 0, 2, 1, 2, 3, 4, /* stack */ 1, 2, 0xaa, 0, 0, 0};
  CHECK(encoded_copy(encoder, shape, 7, 0x1008, {registers, ByteView{memory}.subspan(8)}) == first);
  // A call has pushed one word, and the copy begins 8 bytes lower.
  memory[0] = 0xbb;
  const Bytes second{0, 0, 0, /* registers */ 1, /* stack */ 0, 1, 0xbb, 0, 0, 0, 1};
  CHECK(encoded_copy(encoder, shape, 7, 0x1000, {registers, ByteView{memory}.first(64)}) == second);

  Bytes block = first;
  append(block, second);
  StackDecoder decoder{shape, block};
  CHECK(copy_of(decoder.next().value().stack) == copy_of(ByteView{memory}.subspan(8)));
  const auto last = decoder.next().value();
  CHECK(copy_of(last.stack) == copy_of(ByteView{memory}.first(64)));
  CHECK(copy_of(last.registers) == registers);
  CHECK_FALSE(decoder.next());
}

TEST_CASE("any stacks come back whole, on every architecture, and each block stands alone") {
  const StackShape shape{8 * GENERATE(16U, 20U, 33U, 34U, 39U), GENERATE(8U, 200U, 8192U, 65528U)};
  std::mt19937 random{static_cast<std::uint32_t>(shape.register_bytes + shape.stack_size)};
  const auto below = [&](std::size_t end) { return static_cast<std::size_t>(random()) % end; };
  // Wider than the window, so that addresses collide in it.
  Bytes memory(2 * shape.window_size() + shape.stack_size + shape.register_bytes);
  const auto scribble = [&](std::size_t bytes) {
    while (bytes-- > 0) memory[below(memory.size())] = static_cast<std::uint8_t>(random());
  };
  StackEncoder encoder{shape, 1 + below(4)};
  for (int block = 0; block < 3; ++block, encoder.reset()) {
    if (block == 1) std::ranges::generate(memory, [&] { return static_cast<std::uint8_t>(random() | 1); });
    Bytes bytes;
    std::vector<std::pair<Bytes, Bytes>> sent;
    for (std::size_t place = 0; sent.size() < (shape.stack_size > 8192 ? 8U : 40U);) {
      scribble(below(300));
      if (below(2) == 0) place = below(2 * shape.window_size());
      const auto size = below(3) == 0 ? below(shape.stack_size + 1) : shape.stack_size;
      const StackCopy copy{ByteView{memory}.subspan(place, shape.register_bytes),
                           ByteView{memory}.subspan(place, size)};
      append(bytes, encoded_copy(encoder, shape, static_cast<std::uint32_t>(below(5)), UINT64_MAX - 99 + place, copy));
      sent.emplace_back(copy_of(copy.registers), copy_of(copy.stack));
    }
    StackDecoder decoder{shape, bytes};
    for (const auto& expected : sent) {
      const auto copy = decoder.next().value();
      REQUIRE((std::pair{copy_of(copy.registers), copy_of(copy.stack)} == expected));
    }
    CHECK_FALSE(decoder.next());
  }
}

// Keeps the multiples of its version.
struct MultiplesFilter final : StackFilter {
  MultiplesFilter(WordSize size, std::uint64_t factor) : StackFilter{size, factor} {}
  std::uint64_t kept(std::uint64_t word) const override {
    ++questions;
    return word % version == 0 ? word : 0;
  }
  mutable std::size_t questions = 0;
};

TEST_CASE("a filtered stack arrives as the filter of its time makes it, and only changed words are asked about") {
  const StackShape shape{8, GENERATE(200U, 1024U)};
  const auto word_size = GENERATE(WordSize::bits32, WordSize::bits64);
  const auto width = static_cast<std::size_t>(word_size);
  std::mt19937 random{7};
  const auto below = [&](std::size_t end) { return static_cast<std::size_t>(random()) % end; };
  Bytes memory(3 * shape.window_size());
  StackEncoder encoder{shape, 2};
  Bytes block;
  Bytes room(shape.encoded_bound());
  std::vector<Bytes> expected;
  for (std::uint64_t round = 0; round < 300; ++round) {
    for (auto bytes = below(200); bytes-- > 0;) memory[below(memory.size())] = static_cast<std::uint8_t>(random());
    const auto thread = static_cast<std::uint32_t>(below(3));
    // Each version keeps all that those before it did, as more code is mapped.
    const MultiplesFilter filter{word_size, 8U >> round / 100};
    const auto place = below(2 * shape.window_size());
    const StackCopy copy{ByteView{memory}.first(8), ByteView{memory}.subspan(place, below(shape.stack_size + 1))};
    append(block, ByteView{room}.first(encoder.encode(thread, place, copy, room.data(), &filter)));
    filter.questions = 0;
    append(block, ByteView{room}.first(encoder.encode(thread, place, copy, room.data(), &filter)));
    REQUIRE(filter.questions == 0);
    Bytes& kept = expected.emplace_back();
    for (std::size_t at = 0; at + width <= copy.stack.size(); at += width) {
      const auto word = Cursor{copy.stack.subspan(at), std::endian::native}.word(word_size);
      append_unsigned(kept, filter.kept(word), width, std::endian::native);
    }
  }
  StackDecoder decoder{shape, block};
  for (const auto& stack : expected) {
    for (int twice = 0; twice < 2; ++twice) REQUIRE(copy_of(decoder.next().value().stack) == stack);
  }
}

TEST_CASE("a damaged stack copy ends the block") {
  const auto bytes = GENERATE(Bytes{1, 0, 0, 1, 2},                     // A slot out of turn.
                              Bytes{0, 65, 0, 1},                       // Less than nothing.
                              Bytes{0, 0, 0x80, 1, 1, 2},               // Outside the window.
                              Bytes{0, 0, 0, 2, 2},                     // Past the registers,
                              Bytes{0, 0, 0, 0, 4, 1, 2, 3, 4, 2},      // and a word past them.
                              Bytes{0, 0, 0, 1, 1, 1, 9, 9},            // Cut.
                              Bytes{0x80, 0x80, 0x80, 0, 0, 0, 1, 2});  // A number that is too long.
  CHECK(StackDecoder{{8, 64}, Bytes{0, 0, 0, 1, 2}}.next());
  StackDecoder decoder{{8, 64}, bytes};
  CHECK_FALSE(decoder.next());
  CHECK_FALSE(decoder.next());
}

TEST_CASE("a block cannot claim more slots than the limit") {
  Bytes bytes;
  for (std::uint8_t slot = 0; slot < 100; ++slot) append(bytes, Bytes{slot, 0, 0, 1, 2});
  StackDecoder decoder{{8, 64}, bytes};
  std::size_t copies = 0;
  while (decoder.next()) ++copies;
  CHECK(copies == 32);
  CHECK(decoder.memory() == 32 * (8 + 256));
}

}  // namespace
}  // namespace sonde::wire
