#pragma once

#include <memory>
#include <optional>

#include "common/base/bytes.hpp"

struct ZSTD_CCtx_s;

namespace sonde::wire {

// How hard the device works to make its data small. Left to itself, it goes by how busy it and its link are.
enum class Effort : std::uint8_t { automatic = 0, light = 1, dense = 2 };

// Makes zstd frames that each unpack alone.
class Compressor {
 public:
  // The search for repeats is most of zstd's work. It steps `stride` bytes at a time; with 0, as zstd sees fit.
  struct Part {
    static constexpr int no_search = 4096;  // Its bytes are only coded by how common they are.
    std::size_t end = 0;
    int stride = 0;
  };

  explicit Compressor(Effort effort);
  Bytes compress(ByteView bytes) { return compress(bytes, effort_); }
  Bytes compress(ByteView bytes, Effort effort);
  // One frame for each part of `bytes`, so that each has its own Huffman table.
  Bytes compress(ByteView bytes, std::span<const Part> parts);

 private:
  std::span<std::uint8_t> room_for(std::size_t size, std::size_t frames);

  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> context_;
  Effort effort_;
  std::unique_ptr<std::uint8_t[]> scratch_;  // Not cleared, so that only the part in use takes memory.
  std::size_t scratch_size_ = 0;
};

// One frame or several. Nothing if `packed` is damaged or would unpack to more than max_payload_size.
std::optional<Bytes> decompress(ByteView packed);

}  // namespace sonde::wire
