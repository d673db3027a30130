#include "common/wire/frame.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <xxhash.h>

#include "common/abi/target.hpp"
#include "common/base/error.hpp"

namespace sonde::wire {
namespace {

// The high bit and the line ending show a transfer in text mode.
constexpr std::array<std::uint8_t, 8> magic{0x89, 'S', 'O', 'N', 'D', 'E', '\r', '\n'};
constexpr std::array<std::uint8_t, 4> sync_word{0xf5, 'S', 'F', 0x9d};
constexpr std::uint16_t compressed_flag = 1;
constexpr auto header_order = std::endian::little;

std::uint32_t checksum(ByteView bytes) { return XXH32(bytes.data(), bytes.size(), 0); }

}  // namespace

void append_preamble(Bytes& out) {
  append(out, magic);
  append_unsigned(out, format_version, 4, header_order);
}

void append_frame(Bytes& out, const Frame& frame) {
  const auto start = out.size();
  append(out, sync_word);
  append_unsigned(out, static_cast<std::uint16_t>(frame.type), 2, header_order);
  append_unsigned(out, frame.compressed ? compressed_flag : 0, 2, header_order);
  append_unsigned(out, frame.payload.size(), 4, header_order);
  append_unsigned(out, frame.sequence, 8, header_order);
  append_unsigned(out, checksum(frame.payload), 4, header_order);
  append_unsigned(out, checksum(ByteView{out}.subspan(start)), 4, header_order);
  append(out, frame.payload);
}

bool has_magic(ByteView start) {
  start = start.first(std::min(start.size(), magic.size()));
  return !start.empty() && std::equal(start.begin(), start.end(), magic.begin());
}

bool has_first_frame(ByteView start) {
  return start.size() >= preamble_size + sync_word.size() &&
         std::ranges::equal(start.subspan(preamble_size, sync_word.size()), sync_word);
}

void check_version(ByteView preamble, const std::string& subject) {
  Cursor in{preamble, header_order};
  in.take(magic.size());
  const auto version = in.u32();
  if (version == 0) throw SetupError{subject + " has a damaged preamble", "use another copy"};
  if (version > format_version) {
    throw SetupError{subject + " uses format version " + std::to_string(version) + ", newer than this program's " +
                         std::to_string(format_version),
                     "upgrade Sonde here"};
  }
}

void FrameParser::feed(ByteView bytes) {
  buffer_.erase(buffer_.begin(), buffer_.begin() + static_cast<std::ptrdiff_t>(std::exchange(start_, 0)));
  append(buffer_, bytes);
}

void FrameParser::skip_damage(std::size_t size) {
  start_ += size;
  damaged_bytes_ += size;
}

std::optional<Frame> FrameParser::next() {
  while (buffer_.size() - start_ >= frame_header_size) {
    const auto rest = ByteView{buffer_}.subspan(start_);
    Cursor in{rest, header_order};
    const bool in_sync = std::ranges::equal(in.take(sync_word.size()), sync_word);
    Frame frame;
    frame.type = FrameType{in.u16()};
    frame.compressed = (in.u16() & compressed_flag) != 0;
    const std::size_t size = in.u32();
    frame.sequence = in.u64();
    const auto payload_checksum = in.u32();
    if (!in_sync || in.u32() != checksum(rest.first(frame_header_size - 4)) || size > max_payload_) {
      skip_damage(static_cast<std::size_t>(std::find(rest.begin() + 1, rest.end(), sync_word[0]) - rest.begin()));
      continue;
    }
    const auto payload = in.take(size);
    if (!in.ok()) break;
    if (checksum(payload) != payload_checksum) {
      skip_damage(frame_header_size + size);
      continue;
    }
    frame.payload.assign(payload.begin(), payload.end());
    start_ += frame.wire_size();
    return frame;
  }
  return std::nullopt;
}

}  // namespace sonde::wire
