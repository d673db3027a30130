#include "host/commands/snapshot/download.hpp"

#include <cstdio>

#include "common/base/text.hpp"
#include "host/code/symbols/search_paths.hpp"
#include "host/commands/progress.hpp"
#include "host/commands/reading.hpp"
#include "host/output/warnings.hpp"
#include "host/remote/fetch.hpp"
#include "host/remote/request.hpp"

namespace sonde {
namespace {

// A damaged snapshot is no reason to give up the others.
std::vector<SampledFile> files_sampled_in(const std::string& path) {
  try {
    return sampled_files(Reading{path}.input());
  } catch (const std::runtime_error& error) {
    print_warnings({error.what()});
    return {};
  }
}

}  // namespace

void check_snapshot_fetch(DaemonClient& client, const std::string& path) {
  check_fetch(path);
  require_capability(client.connect(), wire::capability::snapshot_fetch, "--fetch for snapshots");
}

wire::SnapshotList ask_for_snapshots(DaemonClient& client, const wire::Frame& request) {
  client.connect();
  client.send(request);
  auto list = client.receive<wire::SnapshotList>();
  if (list.snapshots.size() > wire::SnapshotList::most_snapshots) throw strange_answer();
  print_warnings(list.notices);
  return list;
}

std::optional<std::string> download_snapshot(DaemonClient& client, const wire::StoredSnapshot& snapshot,
                                             OutputFile& file) {
  ProgressLine progress;
  std::uint64_t received = 0;
  auto piece = client.ask<wire::SnapshotPiece>(wire::ReadSnapshot{snapshot.id});
  for (; !piece.data.empty(); piece = client.receive<wire::SnapshotPiece>()) {
    received += piece.data.size();
    if (received > snapshot.size) throw strange_answer();
    file.write(piece.data);
    progress.update(received, snapshot.size);
  }
  if (!piece.failure.empty()) return piece.failure;
  if (received != snapshot.size) return "it is shorter than the device said";
  file.commit();
  return std::nullopt;
}

void fetch_snapshot_files(DaemonClient& client, const wire::SnapshotId& id, const std::string& path) {
  FileFetch files{file_cache_root(), files_sampled_in(path)};
  if (!files.ended()) client.send(wire::encode(wire::Fetch{files.request().build_ids, id}));
  for (ProgressLine progress; !files.ended(); progress.show(files.progress())) {
    files.take(client.receive<wire::FilePiece>());
  }
  for (const auto& line : files.summary()) std::fprintf(stderr, "sonde: %s\n", printable(line).c_str());
}

}  // namespace sonde
