#pragma once

#include "common/base/output_file.hpp"
#include "common/wire/snapshots.hpp"
#include "host/commands/progress.hpp"

// What `sonde snapshot` and `sonde pull` share.
namespace sonde {

// One snapshot on its way into a file, which appears only when it is whole and synced.
class SnapshotDownload {
 public:
  explicit SnapshotDownload(const std::string& path) : file_{path} {}

  // Returns the question to send.
  wire::Frame start(const wire::StoredSnapshot& snapshot);
  // True after the last piece. Throws if the device sends anything else, or the disk fails.
  bool take(const wire::Frame& frame);
  // Why the device could not send it. Empty if the file is in place.
  const std::string& failure() const { return failure_; }

 private:
  OutputFile file_;
  ProgressLine progress_;
  std::uint64_t size_ = 0;
  std::uint64_t received_ = 0;
  std::string failure_;
};

// Throws unless `frame` is one. Prints its notices.
wire::SnapshotList snapshot_list_in(const wire::Frame& frame);

}  // namespace sonde
