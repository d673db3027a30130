#pragma once

#include "common/wire/compression.hpp"
#include "daemon/session/drain.hpp"
#include "daemon/sources/build_ids.hpp"

namespace sonde {

// Counts, dates and compresses what the drain thread copied.
class BlockPacker {
 public:
  BlockPacker(TargetAbi abi, wire::Compressor& compressor, BuildIds& build_ids)
      : abi_{abi}, compressor_{compressor}, build_ids_{build_ids} {}

  // The block's header alone. Its count is 0 if the bytes hold no event.
  wire::Block summarize(const RawBlock& raw) const;
  Bytes pack(const wire::Stream& stream, ByteView bytes);

 private:
  Bytes with_build_ids(ByteView records);

  TargetAbi abi_;
  wire::Compressor& compressor_;
  BuildIds& build_ids_;
};

}  // namespace sonde
