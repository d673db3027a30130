#pragma once

#include "common/base/output_file.hpp"
#include "host/remote/client.hpp"

// What `sonde snapshot` and `sonde pull` share. All throw if the device sends anything else, or the disk fails.
namespace sonde {

// Sends a TakeSnapshot or a ListSnapshots, and prints the answer's notices.
wire::SnapshotList ask_for_snapshots(DaemonClient& client, const wire::Frame& request);
// The file appears only when it is whole and synced. Else this returns why the device could not send it.
std::optional<std::string> download_snapshot(DaemonClient& client, const wire::StoredSnapshot& snapshot,
                                             OutputFile& file, Bytes* copy = nullptr);

}  // namespace sonde
