#pragma once

#include "common/wire/frame.hpp"
#include "host/formats/byte_source.hpp"

namespace sonde {

// The sound frames of a recording, from `offset` on. Keeps the reference.
class FrameReader {
 public:
  explicit FrameReader(ByteSource& source, std::uint64_t offset = wire::preamble_size)
      : source_{source}, offset_{offset} {}

  // Nothing at the end. It waits for the source only if it holds no whole frame.
  std::optional<wire::Frame> next() {
    for (;;) {
      if (auto frame = parser_.next()) return frame;
      const auto count = source_.read_some(offset_, chunk_);
      if (count == 0) return std::nullopt;
      offset_ += count;
      parser_.feed(ByteView{chunk_}.first(count));
    }
  }

  std::uint64_t damaged_bytes() const { return parser_.damaged_bytes(); }
  bool inside_frame() const { return parser_.inside_frame(); }

 private:
  ByteSource& source_;
  std::uint64_t offset_;
  Bytes chunk_ = Bytes(1 << 16);
  wire::FrameParser parser_;
};

}  // namespace sonde
