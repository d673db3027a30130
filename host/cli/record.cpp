#include <future>

#include "common/base/error.hpp"
#include "common/options/capture_status.hpp"
#include "common/options/request_options.hpp"
#include "common/wire/archive.hpp"
#include "host/capture/conversation.hpp"
#include "host/capture/live_feed.hpp"
#include "host/cli/commands.hpp"
#include "host/cli/reading.hpp"
#include "host/cli/target.hpp"
#include "host/input/recording.hpp"
#include "host/output/replay.hpp"

namespace sonde {
namespace {

struct RecordArguments {
  std::string target;
  std::string path;
  bool insecure = false;
  bool live = false;
  ReplayOptions view;
  RequestOptions what;
};

// The same reader and printer as `replay`, on a thread of their own. Returns their warnings.
std::vector<std::string> show_live(LiveFeed& feed, const ReplayOptions& options, Conversation& conversation) {
  // With nobody watching, as after `| head`, the recording ends too.
  const auto leave = [&] {
    feed.close();
    conversation.request_stop();
  };
  try {
    Writer out = Writer::standard_output();
    const auto input = open_recording(feed.source([&] {
      out.flush();
      if (out.closed()) leave();
    }));
    auto warnings = replay(*input, options, out);
    leave();
    return warnings;
  } catch (...) {
    leave();
    throw;
  }
}

void run_record(const RecordArguments& arguments) {
  if (arguments.live && arguments.path == "-")
    throw UsageError{"--live and '-o -' both need standard output", "name a file"};
  if (!arguments.live && (arguments.view.json || !arguments.view.symbols.sysroots.empty())) {
    throw UsageError{"--json and --sysroot shape the live view", "add --live, or leave them out"};
  }
  const auto request = wire::encode(arguments.what.request());
  Conversation conversation{parse_target(arguments.target)};
  require_insecure("sonde", arguments.insecure);
  wire::RecordingWriter writer{arguments.path};
  CaptureStatus status{"sonde", !arguments.live || results_go_to_a_file()};

  LiveFeed feed;
  std::future<std::vector<std::string>> view;
  if (arguments.live)
    view = std::async(std::launch::async, [&] { return show_live(feed, arguments.view, conversation); });
  const auto on_frame = [&](const wire::Frame& frame) {
    if (frame.sequence == 0) return false;
    const auto bytes = writer.write(frame);
    if (arguments.live) feed.write(bytes);
    status.update(frame, writer);
    return writer.end().has_value();
  };
  try {
    conversation.run(request,
                     {on_frame, [&] { status.say("stopping, and fetching the rest; Ctrl-C again gives that up"); }});
    writer.close();
  } catch (const std::exception& error) {
    feed.close();
    throw std::runtime_error{error.what() + status.abandon(writer)};
  }
  feed.close();
  if (arguments.live) view.wait();
  status.finish(writer);
  if (!arguments.live) return;
  for (const auto& warning : view.get()) status.say("warning: " + warning);
}

}  // namespace

Command record_command() {
  const auto arguments = std::make_shared<RecordArguments>();
  Command command{
      "record",
      "Record a device that runs sonded, until Ctrl-C",
      "sonde record board --insecure -o board.sonde -e sched -e ftrace:print --sample 999 --duration 10",
      {target_argument(arguments->target), insecure_option(arguments->insecure),
       text_option("-o,--output", "FILE", "Where to keep the recording", arguments->path, Option::Count::required),
       flag_option("--live", "Also print the events as they come, as replay would", arguments->live),
       flag_option("--json", "Print the live view as JSON", arguments->view.json),
       sysroot_option(arguments->view.symbols.sysroots)},
      [arguments] { run_record(*arguments); }};
  arguments->what.add_to(command.options);
  return command;
}

}  // namespace sonde
