#include "host/formats/packed/chunks.hpp"

#include <new>

#include <zstd.h>

#include "common/base/error.hpp"
#include "common/wire/compression.hpp"

namespace sonde::packed {
namespace {

// Compressed, it fits a frame whatever it holds.
constexpr std::size_t largest_piece = wire::max_payload_size / 4 * 3;
constexpr int compression_level = 7;

bool is_chunk_end(std::uint16_t type) {
  return ChunkEnd{type} == ChunkEnd::not_yet || ChunkEnd{type} == ChunkEnd::chunk || ChunkEnd{type} == ChunkEnd::file;
}

Bytes packed_preamble() {
  Bytes preamble;
  wire::append_preamble(preamble);
  preamble.resize(wire::preamble_size - 4);
  append_unsigned(preamble, format_version, 4, std::endian::little);
  return preamble;
}

}  // namespace

bool opens_packed_recording(ByteView start) {
  Cursor in{start, std::endian::little};
  const bool has_preamble = std::ranges::equal(in.take(wire::preamble_size), packed_preamble());
  in.u32();
  // The type tells it from a recording with a damaged version. One that ends before it is damaged or cut either way.
  const auto type = in.u16();
  return has_preamble && in.ok() && is_chunk_end(type);
}

ChunkWriter::ChunkWriter(Output output) : output_{std::move(output)} { output_(packed_preamble()); }

void ChunkWriter::write(std::initializer_list<std::string_view> parts, ChunkEnd end) {
  std::size_t left = 0;
  for (const auto part : parts) left += part.size();
  if (left > largest_chunk) {
    throw SetupError{"the recording has over 128 MiB of kernel symbols and event formats in one place",
                     "share it as it is, with its files"};
  }
  if (left == 0) return write_frame({}, end);
  for (auto part : parts) {
    while (!part.empty()) {
      const auto piece = part.substr(0, largest_piece);
      part.remove_prefix(piece.size());
      left -= piece.size();
      write_frame(piece, left == 0 ? end : ChunkEnd::not_yet);
    }
  }
}

void ChunkWriter::write_frame(std::string_view piece, ChunkEnd end) {
  wire::Frame frame{wire::FrameType{static_cast<std::uint16_t>(end)}, true, ++sequence_,
                    Bytes(ZSTD_compressBound(piece.size()))};
  const auto size =
      ZSTD_compress(frame.payload.data(), frame.payload.size(), piece.data(), piece.size(), compression_level);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc{};
  frame.payload.resize(size);
  Bytes bytes;
  wire::append_frame(bytes, frame);
  output_(bytes);
}

bool ChunkReader::read(Bytes& chunk, bool only_last) {
  std::vector<Bytes> pieces;
  std::size_t stored_size = 0;
  for (auto end = ChunkEnd::not_yet; end != ChunkEnd::file && (only_last || end != ChunkEnd::chunk);) {
    if (ended_) return false;
    if (end == ChunkEnd::chunk) {
      pieces.clear();
      stored_size = 0;
    }
    auto frame = frames_.next();
    if (frames_.damaged_bytes() != 0) return fail(damage_text);
    if (!frame) return fail("the packed file lacks its end");
    const auto type = static_cast<std::uint16_t>(frame->type);
    stored_size += frame->wire_size();
    if (frame->sequence != ++sequence_ || !is_chunk_end(type) || stored_size > 2 * largest_chunk) {
      return fail(damage_text);
    }
    pieces.push_back(std::move(frame->payload));
    end = ChunkEnd{type};
    ended_ = end == ChunkEnd::file;
  }
  chunk.clear();
  for (const Bytes& piece : pieces) {
    const auto unpacked = wire::decompress(piece);
    if (!unpacked || chunk.size() + unpacked->size() > largest_chunk) return fail(damage_text);
    append(chunk, *unpacked);
  }
  return true;
}

bool ChunkReader::fail(std::string_view why) {
  ended_ = true;
  failure_ = why;
  return false;
}

}  // namespace sonde::packed
