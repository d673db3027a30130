#include "common/options/command.hpp"

#include <cstdio>

#include "common/base/error.hpp"
#include "common/options/values.hpp"
#include "common/wire/archive.hpp"
#include "host/commands/shared_options.hpp"
#include "host/commands/snapshot/snapshot_download.hpp"
#include "host/remote/client.hpp"

namespace sonde {
namespace {

struct SnapshotArguments {
  Target target;
  std::optional<std::string> output;
};

void run_snapshot(const SnapshotArguments& arguments) {
  Conversation conversation{arguments.target};
  // A path that cannot be written should not cost the device a snapshot.
  std::optional<SnapshotDownload> download;
  if (arguments.output) download.emplace(*arguments.output);
  std::optional<wire::StoredSnapshot> taken;
  const auto on_frame = [&](const wire::Frame& frame) {
    if (taken) return download->take(frame);
    const auto list = snapshot_list_in(frame);
    if (list.snapshots.size() != 1) throw SetupError{"the device named no snapshot", "look with 'sonde pull --list'"};
    taken = list.snapshots.front();
    std::fprintf(stderr, "sonde: the device wrote %s (%s)\n", taken->id.file_name().c_str(),
                 size_text(taken->size).c_str());
    if (download) conversation.send(download->start(*taken));
    return !download;
  };
  conversation.run(wire::encode(wire::TakeSnapshot{}), {on_frame});
  if (download && !download->failure().empty()) {
    throw SetupError{"the snapshot did not arrive: " + download->failure(), "try 'sonde pull'"};
  }
}

}  // namespace

Command snapshot_command() {
  const auto arguments = std::make_shared<SnapshotArguments>();
  Command command{"snapshot",
                  "Have a device's flight recorder keep the seconds before and after now",
                  "sonde snapshot board --key board.key -o now.sonde",
                  {},
                  [arguments] { run_snapshot(*arguments); }};
  arguments->target.add_to(command.options);
  command.options.push_back(optional_text("-o,--output", "FILE", "Also bring a copy here", arguments->output));
  return command;
}

}  // namespace sonde
