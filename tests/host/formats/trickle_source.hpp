#pragma once

#include <catch2/catch.hpp>

#include "host/formats/byte_source.hpp"

namespace sonde::test {

// A pipe that gives `chunk_size` bytes at a time.
class TrickleSource final : public ByteSource {
 public:
  TrickleSource(ByteView bytes, std::size_t chunk_size)
      : whole_{memory_source({bytes.begin(), bytes.end()})}, chunk_size_{chunk_size} {}

  std::size_t read_some(std::uint64_t offset, std::span<std::uint8_t> into) override {
    if (offset >= 64 && offset != given) FAIL("a pipe cannot seek");
    const auto count = whole_->read_some(offset, into.first(std::min(into.size(), chunk_size_)));
    given = offset + count;
    return count;
  }
  std::optional<std::uint64_t> size() const override { return std::nullopt; }
  std::string name() const override { return "a pipe"; }

  std::uint64_t given = 0;

 private:
  std::unique_ptr<ByteSource> whole_;
  std::size_t chunk_size_;
};

}  // namespace sonde::test
