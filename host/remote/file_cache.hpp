#pragma once

#include <string>

#include "common/base/bytes.hpp"

namespace sonde {

// The files that were fetched from devices, by their build ID or FileIdentity. No path of a device's has a part in it.
class FileCache {
 public:
  struct Bounds {
    std::uint64_t bytes = std::uint64_t{8} << 30;
    std::size_t files = 32768;
  };
  static constexpr std::uint64_t least_free_space = 256 << 20;  // It leaves this much of its disk to others.

  explicit FileCache(std::string root) : root_{std::move(root)} {}

  const std::string& root() const { return root_; }
  // Creates the folder. Throws if it cannot be written.
  void check() const;

  std::string path_of(ByteView id) const;
  // Whether the file at `path` is what `id` says, as far as that can be told.
  static bool has_id(const std::string& path, ByteView id);
  // If so, the file counts as just used.
  bool holds(ByteView id) const;
  // Before a file of that size is written to path_of(id). Throws if there is no room.
  void prepare(ByteView id, std::uint64_t size) const;
  // After it was.
  void note_added(ByteView id) const;
  // Removes the files that were used longest ago, until the rest are within the bounds.
  void trim(const Bounds& bounds) const;

 private:
  std::string root_;
};

}  // namespace sonde
