#pragma once

#include <functional>
#include <initializer_list>

#include "host/formats/sonde/frames.hpp"

// A packed recording's frames, as the chunks of entries that they hold. docs/format.md is the reference.
namespace sonde::packed {

constexpr std::uint32_t format_version = 2;
constexpr std::size_t largest_chunk = std::size_t{128} << 20;

// Whether these are the first 18 or more bytes of a packed recording that this program reads.
bool opens_packed_recording(ByteView start);

enum class ChunkEnd : std::uint16_t { not_yet = 0x200, chunk = 0x201, file = 0x202 };

class ChunkWriter {
 public:
  using Output = std::function<void(ByteView)>;
  // Writes the preamble.
  explicit ChunkWriter(Output output);

  // The parts make one chunk, and are compressed apart. Throws if they are too large.
  void write(std::initializer_list<std::string_view> parts, ChunkEnd end);

 private:
  void write_frame(std::string_view piece, ChunkEnd end);

  Output output_;
  std::uint64_t sequence_ = 0;
};

// Each chunk builds on those before it, so nothing is given after damage. Keeps the reference.
class ChunkReader {
 public:
  explicit ChunkReader(ByteSource& source) : frames_{source} {}

  // Replaces `chunk`. False at the end.
  bool next(Bytes& chunk) { return read(chunk, false); }
  // Passes over all chunks but the last, without unpacking them.
  bool last(Bytes& chunk) { return read(chunk, true); }

  // Why the end came before the last chunk. Empty if it has not.
  std::string_view failure() const { return failure_; }

 private:
  bool read(Bytes& chunk, bool only_last);
  bool fail(std::string_view why);

  FrameReader frames_;
  std::uint64_t sequence_ = 0;
  bool ended_ = false;
  std::string_view failure_;
};

constexpr std::string_view damage_text = "the packed file is damaged, and what follows the damage cannot be read";

}  // namespace sonde::packed
