#include "host/output/replay.hpp"

#include <deque>

#include "common/base/error.hpp"
#include "common/options/values.hpp"
#include "host/cli/commands.hpp"
#include "host/cli/reading.hpp"
#include "host/input/shared_axis.hpp"
#include "host/output/warnings.hpp"

namespace sonde {
namespace {

struct ReplayArguments {
  std::string path;
  std::vector<std::string> more_paths;
  ReplayOptions options;
};

Option time_option(const std::string& name, std::string help, std::optional<std::uint64_t>& time_ns) {
  return {name, "SECONDS", std::move(help),
          [name, &time_ns](const std::string& text) { time_ns = parse_seconds_as_ns(name, text); }};
}

void replay_several(const ReplayArguments& arguments, Reading::Progress progress) {
  auto paths = arguments.more_paths;
  paths.insert(paths.begin(), arguments.path);
  if (std::ranges::count(paths, "-") > 1) throw UsageError{"standard input holds only one recording", "name a file"};
  std::deque<Reading> readings;
  std::vector<SharedAxis::Source> sources;
  sources.reserve(paths.size());
  for (const auto& path : paths) sources.push_back({path, readings.emplace_back(path, progress).input()});
  SharedAxis axis{sources};
  const auto warnings = replay(axis, arguments.options, readings.front().out());
  for (Reading& reading : readings) reading.end_progress();
  print_warnings(warnings);
}

void run_replay(const ReplayArguments& arguments) {
  const ReplayOptions& options = arguments.options;
  if (options.from_ns && options.to_ns && *options.from_ns > *options.to_ns) {
    throw UsageError{"--from is later than --to", "swap them"};
  }
  const auto progress = results_go_to_a_file() ? Reading::Progress::shown : Reading::Progress::hidden;
  if (!arguments.more_paths.empty()) return replay_several(arguments, progress);
  Reading reading{arguments.path, progress};
  const auto warnings = replay(reading.input(), options, reading.out());
  // With its reader gone, the replay stopped early and cannot tell how whole the recording is.
  if (!reading.out().closed()) reading.finish(warnings);
}

}  // namespace

Command replay_command() {
  const auto arguments = std::make_shared<ReplayArguments>();
  ReplayOptions& options = arguments->options;
  options.two_threads = true;
  Command command{
      "replay",
      "Print a recording's events, samples and losses in time order",
      "sonde replay board.sonde -e sched:sched_switch --cpu 0 --from 12.5 --to 12.6",
      {
          file_argument(arguments->path),
          {"more", "FILE", "Other devices' recordings, to merge with it on one time axis",
           [arguments](const std::string& path) { arguments->more_paths.push_back(path); }, Option::Count::repeated},
          flag_option("--json", "Print one JSON object a line", options.json),
          {"-e,--event", "EVENT", "Only SYSTEM:EVENT, an event, a system, a counter or a glob of them (repeatable)",
           [&options](std::string_view list) {
             for_each_item(list, [&options](const std::string& event) { options.events.push_back(event); });
           },
           Option::Count::repeated},
          pid_option("Only this process or thread", options.pid),
          {"--cpu", "N", "Only this CPU",
           [&options](const std::string& text) {
             options.cpu = static_cast<std::uint32_t>(parse_count("--cpu", text, 0, INT32_MAX));
           }},
          time_option("--from", "Only from this time on, as replay prints times", options.from_ns),
          time_option("--to", "Only up to this time", options.to_ns),
          unwind_option(options.unwind),
      },
      [arguments] { run_replay(*arguments); }};
  return with_options(std::move(command), symbol_options(options.symbols));
}

}  // namespace sonde
