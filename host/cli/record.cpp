#include <filesystem>
#include <future>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/options/capture_status.hpp"
#include "common/options/request_options.hpp"
#include "common/wire/archive.hpp"
#include "host/capture/conversation.hpp"
#include "host/capture/file_fetch.hpp"
#include "host/capture/live_feed.hpp"
#include "host/cli/commands.hpp"
#include "host/cli/reading.hpp"
#include "host/cli/target.hpp"
#include "host/input/recording.hpp"
#include "host/output/replay.hpp"
#include "host/symbols/file_cache.hpp"

namespace sonde {
namespace {

struct RecordArguments {
  std::string target;
  std::string path;
  bool insecure = false;
  bool live = false;
  bool fetch = false;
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

wire::Request request_of(const RecordArguments& arguments) {
  auto request = arguments.what.request();
  request.fetch = arguments.fetch;
  if (!request.fetch) return request;
  if (request.sample_hz == 0 && !request.off_cpu) {
    throw UsageError{"--fetch brings the files that were sampled", "add --stacks, --off-cpu or --sample"};
  }
  std::error_code ignored;
  const auto output = std::filesystem::status(arguments.path, ignored);
  if (arguments.path == "-" || (exists(output) && !is_regular_file(output))) {
    throw UsageError{"--fetch reads the recording again, to learn which files it needs", "give -o a plain file"};
  }
  if (file_cache_root().empty()) throw SetupError{"--fetch has no folder for its files", "set XDG_CACHE_HOME or HOME"};
  return request;
}

// An older daemon passes over the parts of a request that it does not know.
void check_understood(const wire::Request& request, const wire::Description& description) {
  const bool stacks_missing = (request.stacks || request.off_cpu) && description.stack_size == 0;
  if (!stacks_missing && request.fetch == description.keeps_files) return;
  throw SetupError{"the device's " + printable(description.recorder) + " knows no --stacks, --off-cpu or --fetch",
                   "install the sonded of this release"};
}

std::vector<SampledFile> files_sampled_in(const std::string& path) {
  Reading reading{path};
  auto files = sampled_files(reading.input());
  reading.end_progress();
  return files;
}

void run_record(const RecordArguments& arguments) {
  if (arguments.live && arguments.path == "-")
    throw UsageError{"--live and '-o -' both need standard output", "name a file"};
  if (!arguments.live && (arguments.view.json || !arguments.view.symbols.sysroots.empty())) {
    throw UsageError{"--json and --sysroot shape the live view", "add --live, or leave them out"};
  }
  const auto request = request_of(arguments);
  Conversation conversation{parse_target(arguments.target)};
  require_insecure("sonde", arguments.insecure);
  wire::RecordingWriter writer{arguments.path};
  CaptureStatus status{"sonde", !arguments.live || results_go_to_a_file()};

  LiveFeed feed;
  std::future<std::vector<std::string>> view;
  if (arguments.live)
    view = std::async(std::launch::async, [&] { return show_live(feed, arguments.view, conversation); });
  bool recorded = false;
  std::optional<FileFetch> fetch;
  // The file is safe before the fetching begins. Returns whether that is all.
  const auto finish_recording = [&] {
    writer.close();
    feed.close();
    if (arguments.live) view.wait();
    status.finish(writer);
    recorded = true;
    if (!request.fetch) return true;
    fetch.emplace(file_cache_root(), files_sampled_in(writer.path()));
    conversation.send(wire::encode(fetch->request()));
    return fetch->ended();
  };
  const auto on_frame = [&](const wire::Frame& frame) {
    if (const auto piece = fetch ? wire::decode<wire::FilePiece>(frame) : std::nullopt) {
      fetch->take(*piece);
      status.show(fetch->progress());
      return fetch->ended();
    }
    if (frame.sequence == 0 || recorded) return false;
    if (const auto description = wire::decode<wire::Description>(frame)) check_understood(request, *description);
    const auto bytes = writer.write(frame);
    if (arguments.live) feed.write(bytes);
    status.update(frame, writer);
    return writer.end() && finish_recording();
  };
  const auto on_interrupt = [&] {
    if (recorded) throw std::runtime_error{"interrupted"};
    status.say("stopping, and fetching the rest; Ctrl-C again gives that up");
  };
  try {
    conversation.run(wire::encode(request), {on_frame, on_interrupt});
  } catch (const std::exception& error) {
    feed.close();
    const auto saved = status.abandon(writer);
    throw std::runtime_error{error.what() +
                             (recorded ? ". The recording is whole, but its files are not all here" : saved)};
  }
  for (const auto& line : fetch ? fetch->summary() : std::vector<std::string>{}) status.say(line);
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
       flag_option("--fetch", "Then copy the sampled programs and libraries from the device, for report",
                   arguments->fetch),
       flag_option("--json", "Print the live view as JSON", arguments->view.json),
       sysroot_option(arguments->view.symbols.sysroots)},
      [arguments] { run_record(*arguments); }};
  arguments->what.add_to(command.options);
  return command;
}

}  // namespace sonde
