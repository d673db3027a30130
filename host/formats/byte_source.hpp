#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>

#include "common/abi/target.hpp"
#include "common/base/bytes.hpp"

namespace sonde {

// The bytes of an input. The seam between readers and I/O: a file, a pipe, a growing capture or a test's memory.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Waits for at least one byte; 0 is the end. Throws on an I/O error.
  // A source without size() is a stream: each read must start where the last one ended.
  virtual std::size_t read_some(std::uint64_t offset, std::span<std::uint8_t> into) = 0;
  virtual std::optional<std::uint64_t> size() const = 0;
  // For messages.
  virtual std::string name() const = 0;

  // Fills `into` unless the source ends first.
  std::size_t read(std::uint64_t offset, std::span<std::uint8_t> into);
};

// "-" is standard input. A stream's first 64 bytes can be read again, so that its kind can be told.
std::unique_ptr<ByteSource> open_source(const std::string& path);

std::unique_ptr<ByteSource> memory_source(Bytes bytes);

// The source itself if it can seek; else a copy of the stream in an unnamed temporary file.
std::unique_ptr<ByteSource> seekable(std::unique_ptr<ByteSource> source);

// Cursor's counterpart for part of a seekable source. A read past the end gives zeros and clears ok().
class SourceCursor {
 public:
  SourceCursor(ByteSource& source, std::uint64_t offset, std::endian order, std::uint64_t end = UINT64_MAX)
      : source_{source}, offset_{offset}, end_{std::min(end, source.size().value_or(0))}, order_{order} {}

  bool ok() const { return ok_; }
  std::uint64_t offset() const { return offset_; }
  std::uint64_t left() const { return ok_ && offset_ < end_ ? end_ - offset_ : 0; }
  void set_order(std::endian order) { order_ = order; }

  std::uint8_t u8() { return number<std::uint8_t>(); }
  std::uint16_t u16() { return number<std::uint16_t>(); }
  std::uint32_t u32() { return number<std::uint32_t>(); }
  std::uint64_t u64() { return number<std::uint64_t>(); }

  void skip(std::uint64_t size) {
    ok_ = ok_ && size <= left();
    if (ok_) offset_ += size;
  }

  // The size is checked before anything is allocated.
  std::string text(std::uint64_t size) {
    ok_ = ok_ && size <= std::min(left(), largest_block);
    std::string block(ok_ ? static_cast<std::size_t>(size) : 0, '\0');
    fill({reinterpret_cast<std::uint8_t*>(block.data()), block.size()});
    return block;
  }

  // Up to a NUL, which is passed.
  std::string name() {
    std::string word;
    while (const auto byte = u8()) {
      word += static_cast<char>(byte);
      ok_ = word.size() < longest_name;
    }
    return word;
  }

  static constexpr std::uint64_t largest_block = std::uint64_t{1} << 28;

 private:
  static constexpr std::size_t longest_name = 1024;

  void fill(std::span<std::uint8_t> into) {
    ok_ = ok_ && into.size() <= left() && source_.read(offset_, into) == into.size();
    if (ok_) offset_ += into.size();
  }

  template <class Unsigned>
  Unsigned number() {
    std::array<std::uint8_t, sizeof(Unsigned)> bytes{};
    fill(bytes);
    return ok_ ? load<Unsigned>(bytes.data(), order_) : Unsigned{0};
  }

  ByteSource& source_;
  std::uint64_t offset_;
  std::uint64_t end_;
  std::endian order_;
  bool ok_ = true;
};

}  // namespace sonde
