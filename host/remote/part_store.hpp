#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "common/wire/cached_parts.hpp"

namespace sonde {

using PartPieces = std::vector<wire::PartPiece>;

// The files of a folder that hold one owner's parts. All owners share its bounds. It is only a cache: what cannot be
// read or written is missed, and is no error.
class PartStore {
 public:
  static constexpr std::size_t most_files = 4096;
  static constexpr std::uint64_t most_bytes = 512 << 20;
  static constexpr std::uint64_t largest_part = 32 << 20;

  // With no folder, it keeps nothing.
  PartStore(std::string folder, std::string owner);

  bool is_usable() const { return !folder_.empty(); }
  // The one that was used last comes first.
  std::vector<std::uint64_t> keys() const;
  // Nothing unless it is whole and sound.
  std::optional<PartPieces> load(std::uint64_t key) const;
  void mark_used(std::uint64_t key) const;
  // A task for any thread, which also removes what was used longest ago.
  std::function<void()> save_task(const PartPieces& pieces) const;

 private:
  std::string path_of(std::uint64_t key) const;

  std::string folder_;
  std::string owner_;
  std::string prefix_;  // Of its files' names.
};

// The pieces in the content of such a file.
std::optional<PartPieces> parse_part(ByteView content, std::string_view owner, std::uint64_t key);

}  // namespace sonde
