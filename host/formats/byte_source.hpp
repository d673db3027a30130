#pragma once

#include <memory>
#include <optional>
#include <string>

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

}  // namespace sonde
