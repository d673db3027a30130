#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/base/bytes.hpp"

// The framing that files and links share. docs/format.md is the reference.
namespace sonde::wire {

constexpr std::uint32_t format_version = 1;
constexpr std::size_t preamble_size = 12;
constexpr std::size_t frame_header_size = 28;
// Bounds a payload, and what it or a block unpacks to.
constexpr std::size_t max_payload_size = std::size_t{4} << 20;

enum class FrameType : std::uint16_t {
  // Numbered from 1, and stored.
  description = 1,
  texts = 2,
  notice = 3,
  scan = 4,
  started = 5,
  block = 6,
  loss = 7,
  watermark = 8,
  end = 9,
  image = 10,
  snapshot = 11,
  // Numbered, and stored as the Texts that it stands for.
  part_piece = 12,
  // Not numbered. Only in files.
  index = 0x80,
  round_trip = 0x81,
  // Not numbered. Only on a link.
  request = 0x100,
  stop = 0x101,
  list = 0x102,
  event_names = 0x103,
  refusal = 0x104,
  fetch = 0x105,
  file_piece = 0x106,
  greeting = 0x107,
  resume = 0x108,
  acknowledgement = 0x109,
  release = 0x10a,
  ping = 0x10b,
  ask_time = 0x10c,
  time_answer = 0x10d,
  call_back = 0x10e,
  take_snapshot = 0x110,
  list_snapshots = 0x111,
  snapshot_list = 0x112,
  read_snapshot = 0x113,
  snapshot_piece = 0x114,
  remove_snapshot = 0x115,
  ask_pmus = 0x120,
  pmus = 0x121,
  count_request = 0x122,
  counts = 0x123,
};

struct Frame {
  FrameType type{};
  bool compressed = false;
  std::uint64_t sequence = 0;
  Bytes payload;

  std::size_t wire_size() const { return frame_header_size + payload.size(); }
};

void append_preamble(Bytes& out);
void append_frame(Bytes& out, const Frame& frame);

// True if `start` is the beginning of a preamble, however short.
bool has_magic(ByteView start);
// True if the sync word of a frame follows where the preamble would end, though that may be damaged.
bool has_first_frame(ByteView start);
// Throws unless this program reads the version in the whole `preamble`. `subject` names the file or the peer.
void check_version(ByteView preamble, const std::string& subject);

// Cuts the bytes after the preamble into frames, passing over damage.
class FrameParser {
 public:
  explicit FrameParser(std::size_t max_payload = max_payload_size) : max_payload_{max_payload} {}

  void feed(ByteView bytes);
  // Nothing until more bytes are fed.
  std::optional<Frame> next();

  std::uint64_t damaged_bytes() const { return damaged_bytes_; }
  bool inside_frame() const { return start_ < buffer_.size(); }

 private:
  void skip_damage(std::size_t size);

  std::size_t max_payload_;
  Bytes buffer_;
  std::size_t start_ = 0;
  std::uint64_t damaged_bytes_ = 0;
};

}  // namespace sonde::wire
