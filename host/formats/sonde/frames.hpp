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
      : source_{source}, offset_{offset}, frames_end_{offset} {}

  // Nothing at the end. It waits for the source only if it holds no whole frame.
  std::optional<wire::Frame> next() {
    for (;;) {
      if (auto frame = parser_.next()) {
        frames_end_ += frame->wire_size();
        return frame;
      }
      const auto wanted = offset_ < pause_ ? std::min<std::uint64_t>(pause_ - offset_, chunk_.size()) : chunk_.size();
      const auto count = source_.read_some(offset_, std::span{chunk_}.first(static_cast<std::size_t>(wanted)));
      if (count == 0) return std::nullopt;
      offset_ += count;
      parser_.feed(ByteView{chunk_}.first(count));
    }
  }

  // These three are for as long as there is no damage. The first gives the offset of the next frame.
  std::uint64_t position() const { return frames_end_; }
  // What lies from there on may not be wanted, so it is not read ahead.
  void pause_at(std::uint64_t offset) { pause_ = offset; }
  void seek(std::uint64_t offset) {
    parser_ = wire::FrameParser{};
    offset_ = frames_end_ = offset;
  }

  std::uint64_t damaged_bytes() const { return parser_.damaged_bytes(); }
  bool inside_frame() const { return parser_.inside_frame(); }

 private:
  ByteSource& source_;
  std::uint64_t offset_;
  std::uint64_t frames_end_;
  std::uint64_t pause_ = 0;
  Bytes chunk_ = Bytes(1 << 16);
  wire::FrameParser parser_;
};

// The index that ends a file. It is empty for a stream, and if the file has none that fits it.
wire::Index read_index(ByteSource& source);

// A recording's closing frame, reached without reading what lies before the index's last entry. Nothing without one.
std::optional<wire::End> find_recording_end(ByteSource& source, const wire::Index& index);

// Finds out whether a recording is whole, from its frames' numbers and from the totals in its closing frame.
class RecordingLedger {
 public:
  explicit RecordingLedger(ReadStatus& status) : status_{status} {}

  // How many frames are missing before this one. Nothing if it must be passed over.
  std::optional<std::uint64_t> admit(const wire::Frame& frame);
  void add(const wire::Block& block) { totals_.add(block); }
  void add(const wire::Loss& loss) { totals_.add(loss); }
  void add(const wire::End& end) { end_ = end; }
  // These take the frames up to `end`, or those of the stretch, on trust.
  void skip_to(const wire::End& end);
  void skip(const wire::BulkStretch& stretch);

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
  bool counts_blocks_ = true;
};

}  // namespace sonde
