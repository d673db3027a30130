#include "common/options/command.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/sample_filter.hpp"
#include "host/commands/sched/output.hpp"
#include "host/commands/shared_options.hpp"
#include "host/output/warnings.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

struct SchedArguments {
  std::string path;
  ScheduleOptions options;
  std::size_t rows = 12;
  bool json = false;
};

std::optional<SetupError> why_no_schedule(const Schedule& schedule, const SampleFilter& filter) {
  const Timeline& timeline = schedule.timeline;
  const bool chooses_threads = filter.pid || filter.comm;
  const auto is_power = [](const auto& level) { return level.kind != Timeline::Level::Kind::marker; };
  const bool has_more = !timeline.interrupts.empty() || std::ranges::any_of(timeline.levels, is_power);
  if (timeline.slices.empty() && (chooses_threads || !has_more)) {
    return SetupError{"the recording holds no sched:sched_switch events",
                      "record with 'sonde record --preset sched', 'trace-cmd record -e sched' or 'perf sched record'"};
  }
  if (schedule.from_ns > schedule.to_ns) {
    return SetupError{
        "no event lies between --from and --to",
        "the recording runs from " + seconds_text(timeline.first_ns) + " to " + seconds_text(timeline.last_ns) + " s"};
  }
  if (!chooses_threads || !schedule.threads.empty()) return std::nullopt;
  std::vector<std::string> terms;
  if (filter.pid) terms.push_back("has the process or thread ID " + std::to_string(*filter.pid) + " (--pid)");
  if (filter.comm) terms.push_back("is named '" + *filter.comm + "' (--comm)");
  return SetupError{"no thread that ran in this time " + join(terms, " and "), "leave that out to see those that did"};
}

void run_sched(SchedArguments& arguments) {
  settle_filter(arguments.options.filter, arguments.json);
  Reading reading{arguments.path};
  const Schedule schedule = build_schedule(reading.input(), arguments.options);
  reading.end_progress();
  if (const auto error = why_no_schedule(schedule, arguments.options.filter)) {
    reading.finish(loss_sentences(schedule.profile.recording.losses));  // A cut or a loss may be the cause.
    throw SetupError{*error};
  }
  auto warnings = schedule.profile.symbol_warnings;
  if (arguments.json) {
    write_sched_json(schedule, reading.out());
    add_warnings(warnings, sched_notes(schedule));
  } else {
    write_sched_text(schedule, arguments.rows, reading.out());
  }
  reading.finish(warnings);
}

}  // namespace

Command sched_command() {
  const auto arguments = std::make_shared<SchedArguments>();
  ScheduleOptions& options = arguments->options;
  Command command{
      "sched",
      "Show how long threads ran and waited, and explain the worst delays",
      "sonde sched board.sonde --worst 5 --comm audio --sysroot rootfs/",
      {file_argument(arguments->path),
       count_option<std::size_t>("--worst", "Explain this many of the longest delays (3)", options.worst, 0,
                                 ScheduleOptions::most_worst),
       count_option<std::size_t>("--rows", "Show this many rows of each table (12)", arguments->rows, 1, INT32_MAX),
       flag_option("--json", "Print one JSON object", arguments->json)},
      [arguments] { run_sched(*arguments); }};
  for (Option& option : filter_options(options.filter)) {
    if (option.names != "--counter" && option.names != "--cpu") command.options.push_back(std::move(option));
  }
  return with_options(std::move(command), symbol_options(options.stacks.symbols));
}

}  // namespace sonde
