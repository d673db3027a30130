#pragma once

#include <array>
#include <memory>
#include <optional>

#include "common/base/bytes.hpp"

struct ZSTD_CCtx_s;

namespace sonde::wire {

// How hard the device works to make its data small. Left to itself, it is dense while it can keep up.
enum class Effort : std::uint8_t { automatic = 0, light = 1, dense = 2 };

// Makes zstd frames that each unpack alone.
class Compressor {
 public:
  explicit Compressor(Effort effort);
  Bytes compress(ByteView bytes) { return compress(bytes, std::array{bytes.size()}, effort_); }
  // One frame for each part of `bytes`, given by where it ends.
  Bytes compress(ByteView bytes, std::span<const std::size_t> ends, Effort effort);

 private:
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> context_;
  Effort effort_;
  std::unique_ptr<std::uint8_t[]> scratch_;  // Not cleared, so that only the part in use takes memory.
  std::size_t scratch_size_ = 0;
};

// One frame or several. Nothing if `packed` is damaged or would unpack to more than max_payload_size.
std::optional<Bytes> decompress(ByteView packed);

}  // namespace sonde::wire
