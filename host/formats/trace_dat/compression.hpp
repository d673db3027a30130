#pragma once

#include <optional>
#include <string_view>

#include "common/base/bytes.hpp"
#include "host/formats/source_cursor.hpp"

namespace sonde {

enum class DatCompression : std::uint8_t { none, zstd, zlib };

// By the name in a version 7 file's header.
std::optional<DatCompression> find_dat_compression(std::string_view name);

// Reads two sizes and the compressed bytes that follow, and unpacks those into `into`. False if they are damaged or
// would exceed `limit`; `in.ok()` then tells whether their end was found.
bool read_compressed_block(SourceCursor& in, DatCompression compression, std::uint64_t limit, Bytes& into);

}  // namespace sonde
