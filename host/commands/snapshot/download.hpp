#pragma once

#include "common/base/output_file.hpp"
#include "host/remote/client.hpp"

// What `sonde snapshot` and `sonde pull` share. All throw if the device sends anything else, or the disk fails.
namespace sonde {

// Before any request, so that --fetch cannot fail when it has cost the device a snapshot.
void check_snapshot_fetch(DaemonClient& client, const std::string& path = "");

// Sends a TakeSnapshot or a ListSnapshots, and prints the answer's notices.
wire::SnapshotList ask_for_snapshots(DaemonClient& client, const wire::Frame& request);
// The file appears only when it is whole and synced. Else this returns why the device could not send it.
std::optional<std::string> download_snapshot(DaemonClient& client, const wire::StoredSnapshot& snapshot,
                                             OutputFile& file);
// Brings the files that were sampled in the snapshot, whose copy is at `path`, and says how that went.
void fetch_snapshot_files(DaemonClient& client, const wire::SnapshotId& id, const std::string& path);

}  // namespace sonde
