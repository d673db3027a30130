#include "host/commands/snapshot/snapshot_files.hpp"

#include <cstdio>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/code/symbols/search_paths.hpp"
#include "host/commands/progress.hpp"
#include "host/commands/reading.hpp"
#include "host/output/warnings.hpp"

namespace sonde {
namespace {

void say_of_files(const std::string& text) { std::fprintf(stderr, "sonde: %s\n", printable(text).c_str()); }

}  // namespace

SnapshotFiles::SnapshotFiles(DaemonClient& client, FetchChoice choice)
    : client_{client}, choice_{choice}, is_on_{can_fetch(choice, say_of_files)} {
  outcome_.root = file_cache_root();
  if (choice == FetchChoice::asked)
    require_capability(client.connect(), wire::capability::snapshot_fetch, "--fetch for snapshots");
}

bool SnapshotFiles::fetch(const wire::SnapshotId& id, const std::string& path) {
  return fetch_listed(id, [&] { return sampled_files(Reading{path}.input()); });
}

bool SnapshotFiles::fetch(const wire::SnapshotId& id, Bytes copy) {
  return fetch_listed(id, [&] { return sampled_files(*open_input(memory_source(std::move(copy)))); });
}

bool SnapshotFiles::fetch_listed(const wire::SnapshotId& id, const std::function<std::vector<SampledFile>()>& list) {
  if (choice_ == FetchChoice::refused) return true;
  if (has_failed_) return false;
  std::vector<SampledFile> sampled;
  try {
    sampled = list();
  } catch (const std::runtime_error& error) {
    print_warnings({error.what()});  // A damaged snapshot is no reason to give up the others.
    return true;
  }
  FileFetch files{file_cache_root(), sampled};
  if (!is_on_) return files.ended();
  if (!client_.greeting()->can(wire::capability::snapshot_fetch))
    files.give_up("this sonded does not offer the files of snapshots; upgrade it");
  try {
    if (!files.ended()) client_.send(wire::encode(wire::Fetch{files.request().build_ids, id}));
    for (ProgressLine progress; !files.ended(); progress.show(files.progress())) {
      files.take(client_.receive<wire::FilePiece>());
    }
  } catch (const std::runtime_error& error) {
    if (choice_ == FetchChoice::asked) throw;
    has_failed_ = true;
    files.give_up(error.what());
  }
  outcome_.add(files.outcome());
  return !has_failed_ && !files.outcome().host_failed;
}

void SnapshotFiles::print_summary() const {
  for (const auto& line : outcome_.summary(choice_)) say_of_files(line);
}

void SnapshotFiles::check_stored() const {
  if (choice_ == FetchChoice::asked && outcome_.host_failed)
    throw SetupError{"the cache did not take every file", "mend that, and run 'sonde pull --fetch'"};
}

}  // namespace sonde
