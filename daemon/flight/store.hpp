#pragma once

#include "common/base/file.hpp"
#include "common/wire/snapshots.hpp"

namespace sonde {

// The snapshots on the device's disk. Of all that is in the folder, only regular files with our names are touched.
class SnapshotStore {
 public:
  SnapshotStore(std::string folder, std::uint64_t quota) : folder_{std::move(folder)}, quota_{quota} {}

  // Removes what a write that was cut short has left.
  void clear_leftovers() const;
  // Oldest first, and without their causes.
  std::vector<wire::StoredSnapshot> list() const;
  // Adds the cause and its time, from the start of the file.
  void describe(wire::StoredSnapshot& snapshot) const;
  File open(const wire::SnapshotId& id) const;
  // One that is gone already is no failure.
  void remove(const wire::SnapshotId& id) const;

  const std::string& folder() const { return folder_; }
  std::uint64_t quota() const { return quota_; }
  std::string path_of(const wire::SnapshotId& id) const { return folder_ + '/' + id.file_name(); }
  std::uint32_t last_number() const;
  // Removes what stands in for snapshots below `number`.
  void forget_numbers_before(std::uint32_t number) const;

 private:
  std::vector<wire::StoredSnapshot> files_ending_with(std::string_view suffix) const;

  std::string folder_;
  std::uint64_t quota_;
};

// The next snapshot, while it is written. The oldest ones are deleted as it needs their room. It is removed again
// unless committed.
class Draft {
 public:
  // Flash is written in pieces of this size.
  static constexpr std::size_t piece_size = 128 * 1024;

  // Creates the folder if need be.
  Draft(const SnapshotStore& store, std::uint32_t tag);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  // Throws if the disk fails, or this file alone would pass the quota.
  void append(ByteView bytes);
  void flush();
  // After flush(): makes it a snapshot that survives a power cut. Slow, and safe to call from another thread.
  void commit();

  const wire::SnapshotId& id() const { return id_; }
  std::uint64_t size() const { return written_ + buffer_.size(); }
  std::uint64_t room() const { return store_.quota() - size(); }

 private:
  void make_room();

  const SnapshotStore& store_;
  wire::SnapshotId id_;
  std::string path_;
  File file_;
  Bytes buffer_;
  std::uint64_t written_ = 0;
  std::optional<std::uint64_t> others_size_;  // When last counted. It can only have shrunk.
};

}  // namespace sonde
