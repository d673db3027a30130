#include "common/wire/cached_parts.hpp"

#include <xxhash.h>

namespace sonde::wire {

std::uint64_t long_hash(std::string_view text) { return XXH64(text.data(), text.size(), 0); }

}  // namespace sonde::wire
