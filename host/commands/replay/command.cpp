#include "common/options/command.hpp"

#include <deque>

#include "common/options/values.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/replay/replay.hpp"
#include "host/commands/shared_options.hpp"
#include "host/formats/shared_axis.hpp"
#include "host/output/warnings.hpp"

namespace sonde {
namespace {

struct ReplayArguments {
  std::string path;
  std::vector<std::string> more_paths;
  ReplayOptions options;
};

void replay_several(const ReplayArguments& arguments, Reading::Progress progress) {
  auto paths = arguments.more_paths;
  paths.insert(paths.begin(), arguments.path);
  refuse_standard_input_twice(paths);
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
  check_time_order(options.from_ns.value_or(0), options.to_ns.value_or(UINT64_MAX));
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
          cpu_option(options.cpu),
          from_option([&options](std::uint64_t time_ns) { options.from_ns = time_ns; }),
          to_option([&options](std::uint64_t time_ns) { options.to_ns = time_ns; }),
          unwind_option(options.unwind),
      },
      [arguments] { run_replay(*arguments); }};
  return with_options(std::move(command), symbol_options(options.symbols));
}

}  // namespace sonde
