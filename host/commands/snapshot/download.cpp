#include "host/commands/snapshot/download.hpp"

#include "host/commands/progress.hpp"
#include "host/output/warnings.hpp"

namespace sonde {

wire::SnapshotList ask_for_snapshots(DaemonClient& client, const wire::Frame& request) {
  client.connect();
  client.send(request);
  auto list = client.receive<wire::SnapshotList>();
  if (list.snapshots.size() > wire::SnapshotList::most_snapshots) throw strange_answer();
  print_warnings(list.notices);
  return list;
}

std::optional<std::string> download_snapshot(DaemonClient& client, const wire::StoredSnapshot& snapshot,
                                             OutputFile& file, Bytes* copy) {
  ProgressLine progress;
  std::uint64_t received = 0;
  auto piece = client.ask<wire::SnapshotPiece>(wire::ReadSnapshot{snapshot.id});
  for (; !piece.data.empty(); piece = client.receive<wire::SnapshotPiece>()) {
    received += piece.data.size();
    if (received > snapshot.size) throw strange_answer();
    file.write(piece.data);
    if (copy != nullptr) append(*copy, piece.data);
    progress.update(received, snapshot.size);
  }
  if (!piece.failure.empty()) return piece.failure;
  if (received != snapshot.size) return "it is shorter than the device said";
  file.commit();
  return std::nullopt;
}

}  // namespace sonde
