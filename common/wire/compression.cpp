#include "common/wire/compression.hpp"

#include <new>

#include <zstd.h>

#include "common/abi/target.hpp"
#include "common/wire/frame.hpp"

namespace sonde::wire {

Compressor::Compressor(Effort effort) : context_{ZSTD_createCCtx(), ZSTD_freeCCtx}, effort_{effort} {
  if (!context_) throw std::bad_alloc{};
}

Bytes Compressor::compress(ByteView bytes, std::span<const std::size_t> ends, Effort effort) {
  if (const auto room = ZSTD_compressBound(bytes.size()) + ends.size() * ZSTD_compressBound(0); room > scratch_size_) {
    scratch_ = std::make_unique_for_overwrite<std::uint8_t[]>(room);
    scratch_size_ = room;
  }
  std::size_t start = 0;
  std::size_t size = 0;
  for (const auto end : ends) {
    const auto part = bytes.subspan(start, end - start);
    const auto added = ZSTD_compressCCtx(context_.get(), scratch_.get() + size, scratch_size_ - size, part.data(),
                                         part.size(), effort == Effort::light ? -3 : 1);
    if (ZSTD_isError(added) != 0) throw std::bad_alloc{};  // With room for the worst case, nothing else can fail.
    start = end;
    size += added;
  }
  return {scratch_.get(), scratch_.get() + size};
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
