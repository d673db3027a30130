#include "common/wire/compression.hpp"

#include <new>

#define ZSTD_STATIC_LINKING_ONLY  // For the name of one parameter.
#include <zstd.h>

#include "common/abi/target.hpp"
#include "common/wire/frame.hpp"

namespace sonde::wire {
namespace {

// With room for the worst case, nothing but memory can fail.
std::size_t checked_size(std::size_t result) {
  if (ZSTD_isError(result) != 0) throw std::bad_alloc{};
  return result;
}

}  // namespace

Compressor::Compressor(Effort effort) : context_{ZSTD_createCCtx(), ZSTD_freeCCtx}, effort_{effort} {
  if (!context_) throw std::bad_alloc{};
}

std::span<std::uint8_t> Compressor::room_for(std::size_t size, std::size_t frames) {
  if (const auto room = ZSTD_compressBound(size) + frames * ZSTD_compressBound(0); room > scratch_size_) {
    scratch_ = std::make_unique_for_overwrite<std::uint8_t[]>(room);
    scratch_size_ = room;
  }
  return {scratch_.get(), scratch_size_};
}

Bytes Compressor::compress(ByteView bytes, Effort effort) {
  const auto room = room_for(bytes.size(), 1);
  const auto size = checked_size(ZSTD_compressCCtx(context_.get(), room.data(), room.size(), bytes.data(), bytes.size(),
                                                   effort == Effort::light ? -3 : 1));
  return {room.data(), room.data() + size};
}

Bytes Compressor::compress(ByteView bytes, std::span<const Part> parts) {
  const auto set = [this](ZSTD_cParameter name, int value) { ZSTD_CCtx_setParameter(context_.get(), name, value); };
  set(ZSTD_c_compressionLevel, 1);
  set(ZSTD_c_literalCompressionMode, ZSTD_ps_enable);  // A stride would switch Huffman coding off.
  const auto room = room_for(bytes.size(), parts.size());
  std::size_t start = 0;
  std::size_t size = 0;
  for (const auto [end, stride] : parts) {
    set(ZSTD_c_targetLength, stride);
    // Who searches little wants only long repeats, and a small table to clear.
    set(ZSTD_c_minMatch, stride == 0 ? 0 : 7);
    set(ZSTD_c_hashLog, stride == 0 ? 0 : stride == Part::no_search ? 6 : 12);
    size += checked_size(
        ZSTD_compress2(context_.get(), &room[size], room.size() - size, bytes.data() + start, end - start));
    start = end;
  }
  return {room.data(), room.data() + size};
}

std::optional<Bytes> decompress(ByteView packed) {
  // Unpacking in one call uses the output as the window, so this one limit bounds both.
  std::uint64_t size = 0;
  auto rest = packed;
  do {
    // A library built with legacy support would also take the frames of zstd 0.x, into decoders that are not kept up.
    if (Cursor{rest, std::endian::little}.u32() != ZSTD_MAGICNUMBER) return std::nullopt;
    const auto frame_size = ZSTD_findFrameCompressedSize(rest.data(), rest.size());
    const auto content_size = ZSTD_getFrameContentSize(rest.data(), rest.size());
    if (ZSTD_isError(frame_size) != 0 || content_size > max_payload_size - size) return std::nullopt;
    size += content_size;
    rest = rest.subspan(frame_size);
  } while (!rest.empty());
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
  if (!context) throw std::bad_alloc{};
  Bytes bytes(static_cast<std::size_t>(size));
  if (ZSTD_decompressDCtx(context.get(), bytes.data(), bytes.size(), packed.data(), packed.size()) != size) {
    return std::nullopt;
  }
  return bytes;
}

}  // namespace sonde::wire
