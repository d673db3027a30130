#include "common/options/command.hpp"

#include <cstdio>

#include "common/base/error.hpp"
#include "common/options/values.hpp"
#include "host/commands/shared_options.hpp"
#include "host/commands/snapshot/download.hpp"
#include "host/commands/snapshot/snapshot_files.hpp"
#include "host/output/warnings.hpp"

namespace sonde {
namespace {

struct SnapshotArguments {
  Target target;
  std::optional<std::string> output;
  FetchChoice fetch = FetchChoice::by_default;
};

void run_snapshot(const SnapshotArguments& arguments) {
  if (arguments.fetch == FetchChoice::asked && !arguments.output)
    throw UsageError{"--fetch is for a copy of the snapshot", "add -o FILE"};
  DaemonClient client{arguments.target};
  // A path that cannot be written should not cost the device a snapshot.
  std::optional<OutputFile> file;
  SnapshotFiles files{client, arguments.output ? arguments.fetch : FetchChoice::refused};
  if (arguments.output) file.emplace(*arguments.output);
  const auto list = ask_for_snapshots(client, wire::encode(wire::TakeSnapshot{}));
  if (list.snapshots.size() != 1) throw SetupError{"the device named no snapshot", "look with 'sonde pull --list'"};
  const auto& taken = list.snapshots.front();
  std::fprintf(stderr, "sonde: the device wrote %s (%s)\n", taken.id.file_name().c_str(),
               size_text(taken.size).c_str());
  if (!file) return;
  // What goes into a pipe cannot be read again.
  constexpr std::uint64_t largest_held = 256 << 20;
  const bool is_plain = file->is_plain_file();
  const bool is_held = files.are_wanted() && !is_plain && taken.size <= largest_held;
  Bytes copy;
  if (const auto failure = download_snapshot(client, taken, *file, is_held ? &copy : nullptr)) {
    throw SetupError{"the snapshot did not arrive: " + *failure, "try 'sonde pull'"};
  }
  if (is_plain) {
    files.fetch(taken.id, *arguments.output);
  } else if (is_held) {
    files.fetch(taken.id, std::move(copy));
  } else if (files.are_wanted()) {
    print_warnings(
        {"no files are fetched for a piped snapshot of over " + size_text(largest_held) + "; 'sonde pull' it"});
  }
  files.print_summary();
  files.check_stored();
}

}  // namespace

Command snapshot_command() {
  const auto arguments = std::make_shared<SnapshotArguments>();
  Command command{"snapshot",
                  "Have a device's flight recorder keep the seconds before and after now",
                  "sonde snapshot board --key board.key -o now.sonde\n"
                  "  sonde snapshot via:recordings/board -o now.sonde",
                  {},
                  [arguments] { run_snapshot(*arguments); }};
  arguments->target.add_to(command.options);
  command.options.push_back(optional_text("-o,--output", "FILE", "Also bring a copy here", arguments->output));
  add_fetch_options(command.options, arguments->fetch);
  return command;
}

}  // namespace sonde
