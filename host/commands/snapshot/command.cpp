#include "common/options/command.hpp"

#include <cstdio>

#include "common/base/error.hpp"
#include "common/options/values.hpp"
#include "host/commands/shared_options.hpp"
#include "host/commands/snapshot/download.hpp"
#include "host/remote/fetch.hpp"

namespace sonde {
namespace {

struct SnapshotArguments {
  Target target;
  std::optional<std::string> output;
  bool fetch = false;
};

void run_snapshot(const SnapshotArguments& arguments) {
  if (arguments.fetch && !arguments.output) throw UsageError{"--fetch is for a copy of the snapshot", "add -o FILE"};
  DaemonClient client{arguments.target};
  // A path that cannot be written should not cost the device a snapshot.
  std::optional<OutputFile> file;
  if (arguments.fetch) check_snapshot_fetch(client, *arguments.output);
  if (arguments.output) file.emplace(*arguments.output);
  const auto list = ask_for_snapshots(client, wire::encode(wire::TakeSnapshot{}));
  if (list.snapshots.size() != 1) throw SetupError{"the device named no snapshot", "look with 'sonde pull --list'"};
  const auto& taken = list.snapshots.front();
  std::fprintf(stderr, "sonde: the device wrote %s (%s)\n", taken.id.file_name().c_str(),
               size_text(taken.size).c_str());
  if (!file) return;
  if (const auto failure = download_snapshot(client, taken, *file)) {
    throw SetupError{"the snapshot did not arrive: " + *failure, "try 'sonde pull'"};
  }
  if (arguments.fetch) fetch_snapshot_files(client, taken.id, *arguments.output);
}

}  // namespace

Command snapshot_command() {
  const auto arguments = std::make_shared<SnapshotArguments>();
  Command command{"snapshot",
                  "Have a device's flight recorder keep the seconds before and after now",
                  "sonde snapshot board --key board.key -o now.sonde\n"
                  "  sonde snapshot via:recordings/board -o now.sonde --fetch",
                  {},
                  [arguments] { run_snapshot(*arguments); }};
  arguments->target.add_to(command.options);
  command.options.push_back(optional_text("-o,--output", "FILE", "Also bring a copy here", arguments->output));
  command.options.push_back(fetch_option(arguments->fetch));
  return command;
}

}  // namespace sonde
