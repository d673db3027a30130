#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/wire/frame.hpp"

// The messages of the flight recorder.
namespace sonde::wire {

// Makes a recording a snapshot. It is stored, and a later one replaces an earlier one.
struct Snapshot {
  static constexpr auto type = FrameType::snapshot;
  std::string cause;
  std::uint64_t cause_ns = 0;
  // The window, with both ends. Blocks are stored whole, so they may hold events outside it.
  std::uint64_t from_ns = 0;
  std::uint64_t until_ns = 0;
  // Triggers and signals that got no snapshot of their own: since the snapshot before, and during this one.
  std::uint64_t skipped_before = 0;
  std::uint64_t skipped_during = 0;

  void serialize(auto& archive, std::uint32_t) {
    archive(cause, cause_ns, from_ns, until_ns, skipped_before, skipped_during);
  }
};

// Only numbers cross the link, and each side makes the file's name from them: so neither can choose the other's paths.
struct SnapshotId {
  std::uint32_t number = 0;  // Counts up on one device, whatever its clock says.
  std::uint32_t tag = 0;     // Random, to tell devices apart.

  // "snapshot-00000012-9f3a01bc.sonde"
  std::string file_name() const;
  static std::optional<SnapshotId> from_file_name(std::string_view name);

  friend auto operator<=>(const SnapshotId&, const SnapshotId&) = default;
  void serialize(auto& archive, std::uint32_t) { archive(number, tag); }
};

struct StoredSnapshot {
  SnapshotId id;
  std::uint64_t size = 0;
  std::string cause;         // Empty if the file's start is damaged.
  std::int64_t wall_ns = 0;  // Of the cause, in Unix time by the device's clock.

  void serialize(auto& archive, std::uint32_t) { archive(id, size, cause, wall_ns); }
};

// Answered, once the file is safe on the device, with a SnapshotList of that one.
struct TakeSnapshot {
  static constexpr auto type = FrameType::take_snapshot;
  void serialize(auto&, std::uint32_t) {}
};

struct ListSnapshots {
  static constexpr auto type = FrameType::list_snapshots;
  void serialize(auto&, std::uint32_t) {}
};

struct SnapshotList {
  static constexpr auto type = FrameType::snapshot_list;
  static constexpr std::size_t most_snapshots = 1000;
  std::vector<StoredSnapshot> snapshots;  // Oldest first.
  std::vector<std::string> notices;

  void serialize(auto& archive, std::uint32_t) { archive(snapshots, notices); }
};

struct ReadSnapshot {
  static constexpr auto type = FrameType::read_snapshot;
  SnapshotId id;

  void serialize(auto& archive, std::uint32_t) { archive(id); }
};

// The next bytes of the snapshot that was asked for. One without any is the last.
struct SnapshotPiece {
  static constexpr auto type = FrameType::snapshot_piece;
  Bytes data;
  std::string failure;

  void serialize(auto& archive, std::uint32_t) { archive(data, failure); }
};

// The device sends it back when it is done.
struct RemoveSnapshot {
  static constexpr auto type = FrameType::remove_snapshot;
  SnapshotId id;

  void serialize(auto& archive, std::uint32_t) { archive(id); }
};

}  // namespace sonde::wire
