#pragma once

#include "common/wire/messages.hpp"
#include "host/formats/byte_source.hpp"
#include "host/formats/input.hpp"

// The frames of a recording, and whether they are all there.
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

// A recording's closing frame, reached through its index without reading what lies before the last entry. Nothing for
// a stream, or if the file has no index, or one without entries.
std::optional<wire::End> find_recording_end(ByteSource& source);

// Finds out whether a recording is whole, from its frames' numbers and from the totals in its closing frame.
class RecordingLedger {
 public:
  explicit RecordingLedger(ReadStatus& status) : status_{status} {}

  // How many frames are missing before this one. Nothing if it must be passed over.
  std::optional<std::uint64_t> admit(const wire::Frame& frame);
  void add(const wire::Block& block) { totals_.add(block); }
  void add(const wire::Loss& loss) { totals_.add(loss); }
  void add(const wire::End& end) { end_ = end; }
  // Takes the frames up to `end` on trust.
  void skip_to(const wire::End& end);

  // Opens a gap at the latest watermark, or prolongs the open one.
  void note_damage(const char* what, std::uint64_t count, std::optional<std::uint64_t> watermark_ns);
  // These give the gap's loss, if it ends here.
  std::optional<Record> pass_watermark(std::uint64_t time_ns);
  std::optional<Record> close_gap(std::uint64_t time_ns);

  bool has_end() const { return end_.has_value(); }
  bool has_damage() const { return damaged_; }
  bool has_open_gap() const { return gap_.has_value(); }
  bool has_every_loss_of(const wire::End& end) const;

  // Puts the verdict in the status.
  void conclude(std::uint64_t damaged_bytes, bool inside_frame);

 private:
  // Damage whose end in time is not yet known.
  struct Gap {
    std::optional<std::uint64_t> since_ns;
    bool passed_watermark = false;
  };

  ReadStatus& status_;
  std::uint64_t sequence_ = 0;
  wire::Totals totals_;
  std::optional<wire::End> end_;
  std::optional<Gap> gap_;
  bool damaged_ = false;
};

}  // namespace sonde
