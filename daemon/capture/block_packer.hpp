#pragma once

#include "common/wire/page_codec.hpp"
#include "daemon/capture/instruments.hpp"
#include "daemon/capture/pace.hpp"
#include "daemon/sources/build_ids.hpp"

namespace sonde {

// Counts, dates and compresses what the drain thread copied.
class BlockPacker {
 public:
  BlockPacker(const Instruments& instruments, wire::Effort effort, wire::Compressor& compressor, BuildIds& build_ids);

  // The block's header alone. Its count is 0 if the bytes hold no event.
  wire::Block summarize(const RawBlock& raw);
  // Adds the data, to the block of the last summarize().
  void pack(const RawBlock& raw, wire::Block& block);
  void note(const wire::Loss& loss) { pace_.note(loss); }

 private:
  Bytes with_build_ids(ByteView records);

  TargetAbi abi_;
  wire::Compressor& compressor_;
  BuildIds& build_ids_;
  wire::PagePacker pages_;
  Pace pace_;
  wire::Effort effort_{};  // For the last block.
};

}  // namespace sonde
