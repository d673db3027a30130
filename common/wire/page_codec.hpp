#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "common/wire/compression.hpp"
#include "common/wire/messages.hpp"

// The codec for trace pages. Each event becomes its difference from an earlier one of its kind, split into columns of
// like bytes. Any bytes survive it.
namespace sonde::wire {

// What is done to the columns.
enum class Packing : std::uint8_t {
  light,  // Nothing.
  coded,  // Huffman coding, and a quick search for repeats among the events' kinds.
  dense,  // A search among their values too.
};

class PagePacker {
 public:
  explicit PagePacker(TargetAbi abi);
  ~PagePacker();

  // Begins a block with up to max_payload_size / 4 bytes of pages without their padding. Sets its count and times.
  void split(ByteView pages, Block& block);
  // Whether the block can go on. If so, its pages are no longer needed. A long block pays less for its first events,
  // which have none to differ from, and for zstd's tables.
  bool keep_open();
  // After keep_open(): adds pages, at most `largest_addition` bytes, and updates the count and times.
  static constexpr std::size_t largest_addition = 64 * 1024;
  void split_more(ByteView pages, Block& block);
  // Sets the block's codec and data.
  void pack(Compressor& compressor, Packing packing, Block& block) const;

 private:
  class Columns;
  std::unique_ptr<Columns> columns_;
};

// The bytes that a block was made from, whatever its codec. Nothing if it is damaged, or the codec is unknown.
std::optional<Bytes> unpack_block(Codec codec, ByteView data, std::endian order);

}  // namespace sonde::wire

// What the two halves of the codec for trace pages agree on. docs/format.md is the reference.
namespace sonde::wire::columns {

// The sizes of the pages and of three columns: steps, values and the times' low bytes. The rest of the times follows.
constexpr std::size_t header_size = 16;

// A step below these is an event in the slot of that number.
constexpr std::uint8_t new_slot_step = 254;
constexpr std::uint8_t literal_step = 255;
constexpr std::size_t most_slots = 254;

// Of payload. An event's header holds its length up to this, and every event has its type, its pid and, as a rule, a
// field.
constexpr std::uint32_t fewest_words = 3;
constexpr std::uint32_t most_words = 28;

// The first byte of a value.
constexpr std::uint32_t two_byte_value = 0x80;
constexpr std::uint32_t three_byte_value = 0xc0;
constexpr std::uint32_t whole_word_value = 0xff;

// The second byte of a time.
constexpr std::uint32_t three_byte_time = 0xf0;
constexpr std::uint32_t long_time = 0xff;

// One bit for each word but the first.
constexpr std::size_t mask_size(std::uint32_t words) { return (words + 6) / 8; }

}  // namespace sonde::wire::columns
