#include "common/options/command.hpp"

#include <set>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/options/capture_status.hpp"
#include "common/options/values.hpp"
#include "host/commands/stat/counts.hpp"
#include "host/remote/client.hpp"
#include "host/remote/request.hpp"

namespace sonde {
namespace {

struct StatArguments {
  Target target;
  std::vector<std::string> specs;
  std::vector<std::string> tables;
  wire::CountRequest request{.counters = {}, .pids = {}, .interval_ns = 1'000'000'000};
  bool per_cpu = false;
  bool json = false;

  bool follows_processes() const {
    return !request.pids.empty() || (!target.command.empty() && target.daemon_options.empty());
  }
};

class StatRun {
 public:
  explicit StatRun(const StatArguments& arguments) : arguments_{arguments} {
    if (arguments.per_cpu && arguments.follows_processes()) {
      throw UsageError{"--per-cpu is for counting whole CPUs", "leave it out, or count the whole device"};
    }
  }

  void run() {
    try {
      count();
    } catch (const std::exception&) {
      if (intervals_ > 0) write(*first_, latest_, CountSpan::total);
      throw;
    }
  }

 private:
  // Until the request's duration is over, the target's command has ended, or the user interrupts it.
  void count() {
    DaemonClient client{arguments_.target};
    const auto request = wire::encode(request_for(client.ask<wire::Pmus>(wire::AskPmus{})));
    if (request.payload.size() > wire::largest_request) {
      throw SetupError{"the counters, with their lists of CPUs, do not fit in a request", "ask for fewer"};
    }
    client.send(request);
    const auto stop = [&] { client.send(wire::encode(wire::Stop{})); };
    while (take(client.receive<wire::Counts>(stop))) continue;
  }

  wire::CountRequest request_for(const wire::Pmus& device) {
    const Warn warn = [this](const std::string& text) { status_.say(text); };
    auto request = arguments_.request;
    request.lenient = arguments_.specs.empty();
    if (request.lenient) {
      choose_usual_counters(device);
    } else {
      counters_ = resolve_with_tables({arguments_.specs, CounterWish::Use::count}, device, arguments_.tables, warn);
    }
    request.counters = choices_of(counters_, warn);
    std::set<std::string> shared;
    for (const auto& counter : counters_) {
      if (!arguments_.follows_processes() || !counter.choice.shared || !shared.insert(counter.event).second) continue;
      status_.say("warning: " + counter.event + " belongs to no core, so it is counted for the whole device");
    }
    return request;
  }

  void choose_usual_counters(const wire::Pmus& device) {
    const std::string clock = arguments_.follows_processes() ? "task-clock" : "cpu-clock";
    counters_ =
        resolve_counters({{clock + ",context-switches,cpu-migrations,page-faults"}, CounterWish::Use::count}, device);
    try {
      const CounterWish hardware{{"cycles,instructions,branches,branch-misses"}, CounterWish::Use::count};
      for (auto& counter : resolve_counters(hardware, device)) counters_.push_back(std::move(counter));
    } catch (const SetupError&) {
      status_.say("the device has no hardware counters, so only the kernel's own are counted");
    }
  }

  // The first counts hold zeros. Returns whether to go on.
  bool take(const wire::Counts& counts) {
    for (const auto& notice : counts.notices) status_.say(notice);
    if (!first_) {
      first_ = counts;
      announce(counts);
    } else if (!counts.last || intervals_ > 0) {
      ++intervals_;
      write(latest_, counts, CountSpan::interval);
    }
    latest_ = counts;
    if (counts.last) write(*first_, counts, CountSpan::total);
    return !counts.last && !out_.closed();
  }

  void announce(const wire::Counts& counts) {
    std::set<std::uint32_t> opened;
    for (const auto& reading : counts.readings) opened.insert(reading.counter);
    std::vector<std::string> missing;
    for (std::uint32_t index = 0; index < counters_.size(); ++index) {
      if (!opened.contains(index)) missing.push_back(counters_[index].choice.name);
    }
    status_.say("counting" + (missing.empty() ? "" : ", but not what the device cannot now: " + join(missing, ", ")));
  }

  void write(const wire::Counts& earlier, const wire::Counts& later, CountSpan span) {
    const auto table = count_table(counters_, earlier, later, arguments_.per_cpu);
    (arguments_.json ? write_counts_json : write_counts_text)(table, span, out_);
    out_.flush();
  }

  const StatArguments& arguments_;
  CaptureStatus status_{"sonde", false};
  Writer out_ = Writer::standard_output();
  std::vector<ResolvedCounter> counters_;
  std::optional<wire::Counts> first_;
  wire::Counts latest_;
  std::size_t intervals_ = 0;
};

std::uint64_t parse_interval(const std::string& text) {
  const auto interval_ns = parse_seconds_as_ns("--interval", text);
  if (interval_ns == 0) return UINT64_MAX;
  if (interval_ns >= wire::CountRequest::shortest_interval_ns) return interval_ns;
  throw UsageError{"--interval cannot be '" + text + "'", "give 0.01 or more, or 0 for the totals alone"};
}

}  // namespace

Command stat_command() {
  using Value = const std::string&;
  const auto arguments = std::make_shared<StatArguments>();
  auto& own = *arguments;
  Command command{"stat",
                  "Count a device's hardware and software events, until Ctrl-C",
                  "sonde stat board --key board.key --counter cycles,L1D_CACHE_REFILL --duration 10\n"
                  "  sonde stat ssh://root@board -- ./app",
                  {},
                  [arguments] { StatRun{*arguments}.run(); },
                  {},
                  [&own](std::vector<std::string> words) { own.target.command = std::move(words); }};
  own.target.add_to(command.options);
  command.options.insert(
      command.options.end(),
      {counter_option("Count this: a name, PMU/TERM=VALUE,.../ or rCODE, with :u or :k; {A,B} is a group", own.specs),
       table_option(own.tables),
       pids_option("Count only this process, with its threads and children", own.request.pids),
       own.target.all_option(),
       {"--interval", "SECONDS", "Print the counts this often (1), or with 0 only at the end",
        [&own](Value time) { own.request.interval_ns = parse_interval(time); }},
       {"--duration", "SECONDS", "Stop after this long",
        [&own](Value time) { own.request.duration_ns = parse_duration(time); }},
       flag_option("--per-cpu", "Give each CPU, and each uncore box, its own row", own.per_cpu),
       flag_option("--json", "Print one JSON object for each interval, and one for the totals", own.json)});
  return command;
}

}  // namespace sonde
