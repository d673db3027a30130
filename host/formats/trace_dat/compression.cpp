#include "host/formats/trace_dat/compression.hpp"

#include <zlib.h>
#include <zstd.h>

namespace sonde {

std::optional<DatCompression> find_dat_compression(std::string_view name) {
  if (name == "none") return DatCompression::none;
  if (name == "zstd") return DatCompression::zstd;
  if (name == "zlib") return DatCompression::zlib;
  return std::nullopt;
}

bool read_compressed_block(SourceCursor& in, DatCompression compression, std::uint64_t limit, Bytes& into) {
  constexpr std::uint64_t best_ratio = 1 << 15;  // zstd's 128 KiB block of one byte takes four.
  const auto packed_size = in.u32();
  const auto size = in.u32();
  const auto packed = in.text(packed_size);
  if (!in.ok() || size > std::min(limit, packed_size * best_ratio)) return false;
  into.resize(size);
  if (compression == DatCompression::zstd) {
    return ZSTD_decompress(into.data(), into.size(), packed.data(), packed.size()) == size;
  }
  uLongf unpacked = size;
  return compression == DatCompression::zlib &&
         ::uncompress(into.data(), &unpacked, as_bytes(packed).data(), packed_size) == Z_OK && unpacked == size;
}

}  // namespace sonde
