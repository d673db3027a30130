#include "common/options/command.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/chrono.h>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/options/values.hpp"
#include "host/commands/snapshot/download.hpp"
#include "host/commands/snapshot/snapshot_files.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"
#include "host/output/writer.hpp"

namespace sonde {
namespace {

struct PullArguments {
  Target target;
  std::string folder = ".";
  bool list = false;
  bool remove = false;
  FetchChoice fetch = FetchChoice::by_default;
};

void list_snapshots(DaemonClient& client) {
  const auto list = ask_for_snapshots(client, wire::encode(wire::ListSnapshots{}));
  Writer out = Writer::standard_output();
  for (const auto& [id, size, cause, wall_ns] : list.snapshots) {
    const auto date = fmt::gmtime(static_cast<std::time_t>(wall_ns / 1'000'000'000));
    const auto what =
        cause.empty() ? "(its start is damaged)" : fmt::format("{:%F %T} UTC  {}", date, printable(cause));
    out.write(fmt::format("{}  {:>10}  {}\n", id.file_name(), size_text(size), what));
  }
  out.flush();
}

bool has_copy(const std::string& path, const wire::StoredSnapshot& snapshot) {
  std::error_code absent;
  return std::filesystem::file_size(path, absent) == snapshot.size && !absent;
}

// Our copy may be the only one from here on, so it and its name go to the disk first.
void remove_from_device(DaemonClient& client, const wire::SnapshotId& id, const std::string& path,
                        const std::string& folder) {
  for (const auto& synced : {path, folder}) sync_path(synced);
  if (client.ask<wire::RemoveSnapshot>(wire::RemoveSnapshot{id}).id == id) return;
  throw SetupError{"the device did not confirm a removal", "look with 'sonde pull --list'"};
}

void warn_of_lacking_files(const std::vector<std::string>& names) {
  constexpr std::size_t most_names = 8;
  if (names.empty()) return;
  const auto shown = std::min(names.size(), most_names);
  auto list = join({names.begin(), std::next(names.begin(), static_cast<int>(shown))}, ", ");
  if (shown < names.size()) list += fmt::format(" and {} more", names.size() - shown);
  print_warnings({"files are still to be fetched for " + list + "; run 'sonde pull --fetch'"});
}

void pull_snapshots(DaemonClient& client, const PullArguments& arguments) {
  SnapshotFiles files{client, arguments.fetch};
  const auto snapshots = ask_for_snapshots(client, wire::encode(wire::ListSnapshots{})).snapshots;
  const auto path_of = [&](const wire::StoredSnapshot& snapshot) {
    return (std::filesystem::path{arguments.folder} / snapshot.id.file_name()).string();
  };
  // Files follow each snapshot at once, so an interrupted pull can only have missed those of its last copy.
  const wire::StoredSnapshot* newest_copy = nullptr;
  for (const auto& snapshot : snapshots) {
    if (has_copy(path_of(snapshot), snapshot)) newest_copy = &snapshot;
  }
  Writer out = Writer::standard_output();
  std::size_t collected = 0;
  std::size_t failed = 0;
  std::size_t removed = 0;
  std::vector<std::string> lacking_files;
  for (const auto& snapshot : snapshots) {
    const auto path = path_of(snapshot);
    if (!has_copy(path, snapshot)) {
      if (files.has_failed()) {
        ++failed;
        continue;
      }
      OutputFile file{path};
      if (const auto failure = download_snapshot(client, snapshot, file)) {
        ++failed;
        print_warnings({snapshot.id.file_name() + ": " + *failure});
        continue;
      }
      ++collected;
      out.write(printable(path) + '\n');
      out.flush();
    } else if (&snapshot != newest_copy && !arguments.remove && arguments.fetch != FetchChoice::asked) {
      continue;
    }
    // The daemon finds the files only through its own copy of the snapshot.
    if (!files.fetch(snapshot.id, path)) {
      lacking_files.push_back(snapshot.id.file_name());
    } else if (arguments.remove) {
      remove_from_device(client, snapshot.id, path, arguments.folder);
      ++removed;
    }
  }
  files.print_summary();
  warn_of_lacking_files(lacking_files);
  fmt::print(stderr, "sonde: collected {} of the device's {}{}\n", collected, count_text(snapshots.size(), "snapshots"),
             arguments.remove ? fmt::format("; removed {} from it", removed) : "");
  if (failed != 0) throw SetupError{count_text(failed, "snapshots") + " did not arrive", "pull again"};
  if (arguments.remove && !lacking_files.empty()) {
    throw SetupError{
        "left " + count_text(lacking_files.size(), "snapshots") + " on the device, for the files to be fetched",
        "pull again, or add --no-fetch to do without them"};
  }
  files.check_stored();
}

void run_pull(const PullArguments& arguments) {
  if (arguments.list && arguments.remove) throw UsageError{"--list removes nothing", "give one of --list and --remove"};
  if (arguments.list && arguments.fetch == FetchChoice::asked)
    throw UsageError{"--list brings nothing", "give one of --list and --fetch"};
  DaemonClient client{arguments.target};
  if (arguments.list) return list_snapshots(client);
  std::error_code error;
  std::filesystem::create_directories(arguments.folder, error);
  if (error) throw system_failure("create the folder '" + arguments.folder + "'", error.value());
  pull_snapshots(client, arguments);
}

}  // namespace

Command pull_command() {
  const auto arguments = std::make_shared<PullArguments>();
  Command command{"pull",
                  "Collect the snapshots of a device's flight recorder",
                  "sonde pull board --key board.key --dir snapshots --remove\n"
                  "  sonde pull listen://0.0.0.0:7447 --key board.key --dir snapshots",
                  {},
                  [arguments] { run_pull(*arguments); }};
  arguments->target.add_to(command.options);
  command.options.insert(
      command.options.end(),
      {text_option("--dir", "DIR", "Collect those that this folder lacks (the current one)", arguments->folder),
       flag_option("--list", "Only list them, oldest first, with their causes", arguments->list),
       flag_option("--remove", "Remove each from the device once it is safe here", arguments->remove)});
  add_fetch_options(command.options, arguments->fetch);
  return command;
}

}  // namespace sonde
