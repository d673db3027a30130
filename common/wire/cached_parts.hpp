#pragma once

#include <string>

#include "common/wire/frame.hpp"

// A part is a run of frames that stays the same while a device is up, such as its kernel's symbols. A host keeps it
// from one recording for the next, and the device then only says where it belongs.
namespace sonde::wire {

// For keys, and the names of a cache's files.
std::uint64_t long_hash(std::string_view text);

// What a host has, of the boot that the greeting named.
struct CachedPart {
  static constexpr std::size_t most = 32;  // In a request.
  static constexpr std::size_t most_frames = 2048;
  static constexpr std::size_t longest_note = 64;

  std::uint64_t key = 0;  // The device's hash of all that the frames depend on.
  std::uint32_t frames = 0;
  std::uint64_t size = 0;  // That they take in a file.
  std::string note;        // From its last piece.

  void serialize(auto& archive, std::uint32_t) { archive(key, frames, size, note); }
};

// Stands on the link for one Texts frame of a part, which the file gets under this frame's number.
struct PartPiece {
  static constexpr auto type = FrameType::part_piece;
  std::uint64_t key = 0;
  std::uint32_t index = 0;
  bool is_last = false;  // The part is whole, and what it depends on did not change meanwhile.
  std::string note{};    // What the device will need to know of the part without reading it.
  bool compressed = false;
  Bytes payload{};  // Empty if the host has it.

  void serialize(auto& archive, std::uint32_t) { archive(key, index, is_last, note, compressed, payload); }
};

}  // namespace sonde::wire
