#pragma once

#include <memory>

#include "common/wire/compression.hpp"
#include "common/wire/messages.hpp"

// The codec for trace pages. Each event becomes its difference from an earlier one of its kind, split into columns of
// like bytes. That alone is the light form; the dense one also runs zstd over them. Any bytes survive it.
namespace sonde::wire {

class PagePacker {
 public:
  explicit PagePacker(TargetAbi abi);
  ~PagePacker();

  // Takes up to max_payload_size / 4 bytes of pages without their padding. Sets the block's count and times.
  void split(ByteView pages, Block& block);
  // Sets the block's codec and data, for the last split().
  void pack(Compressor& compressor, Effort effort, Block& block) const;

 private:
  class Columns;
  std::unique_ptr<Columns> columns_;
};

// The bytes that a block was made from, whatever its codec. Nothing if it is damaged, or the codec is unknown.
std::optional<Bytes> unpack_block(Codec codec, ByteView data, std::endian order);

}  // namespace sonde::wire
