#pragma once

#include <map>

#include "common/wire/messages.hpp"
#include "host/formats/byte_source.hpp"
#include "host/model/device.hpp"

// What a recording says of code that no build ID names.
namespace sonde {

// Gives the maps of files without a build ID their FileIdentity. Their contents are told only at the end of a
// recording, so this reads ahead when it meets the first stamp. In a stream, the stamps must do. Keeps the reference.
class StampTable {
 public:
  static constexpr std::size_t most_stamps = 1 << 16;

  explicit StampTable(ByteSource& source) : source_{source} {}

  // It lasts as long as the table. Empty for 0.
  ByteView identity_of(std::uint64_t stamp);
  void identify_files(wire::Scan& scan);

 private:
  void read_ahead();
  void add(ByteView identities);

  ByteSource& source_;
  bool has_read_ahead_ = false;
  std::map<std::uint64_t, Bytes> identities_;
};

// Gathers the pieces of JIT maps.
class RecordedJitMaps {
 public:
  static constexpr std::size_t most_bytes = std::size_t{256} << 20;

  // False if one is malformed, or past the limit.
  bool add(const wire::Texts& texts, Device& device);

 private:
  std::size_t bytes_ = 0;
};

}  // namespace sonde
