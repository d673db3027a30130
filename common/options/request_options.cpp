#include "common/options/request_options.hpp"

#include <algorithm>
#include <string_view>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/options/values.hpp"
#include "common/wire/stack_codec.hpp"

namespace sonde {
namespace {

// Only what every kernel has is required.
void require_events(wire::Request& request, std::string_view list) {
  while (!list.empty()) {
    const auto pattern = take_until(list, ',');
    const auto is_same = [&](const wire::EventChoice& event) { return event.pattern == pattern; };
    if (std::ranges::none_of(request.events, is_same)) request.events.push_back({std::string{pattern}, ""});
  }
}

void wish_for_events(wire::Request& request, std::string_view list) {
  auto& wishes = request.optional_events;
  while (!list.empty()) {
    const auto patterns = take_until(list, ',');
    if (std::ranges::find(wishes, patterns) == wishes.end()) wishes.emplace_back(patterns);
  }
}

constexpr std::string_view switch_events = "sched:sched_switch,sched:sched_wakeup,sched:sched_wakeup_new";
constexpr std::string_view interrupt_events = "irq:irq_handler_e*,irq:softirq_e*";
constexpr std::string_view overview = "overview";

// Adds a preset's events and sampling to the request. Throws UsageError for an unknown name.
void add_preset(std::string_view name, wire::Request& request) {
  if (name == "profile") {
    request.stacks = true;
    return;
  }
  if (name == "sched") {
    request.stacks = true;
    require_events(request, "sched:sched_migrate_task");
    wish_for_events(request, "power:cpu_idle,power:cpu_frequency");
  } else if (name == "io") {
    wish_for_events(request,
                    "block:block_rq_insert,block:block_rq_issue,block:block_rq_complete,writeback:writeback_start,"
                    "writeback:writeback_written,mmc:mmc_request_*,net:net_dev_xmit,net:netif_receive_skb");
  } else if (name == "power") {
    wish_for_events(request,
                    "power:cpu_idle,power:cpu_frequency*,power:suspend_resume,power:wakeup_source_*,clk:clk_enable,"
                    "clk:clk_disable,clk:clk_set_rate,regulator:regulator_enable,regulator:regulator_disable,"
                    "rpm:rpm_suspend,rpm:rpm_resume,thermal:thermal_temperature");
  } else if (name != overview) {
    throw UsageError{"--preset cannot be '" + std::string{name} + "'", "give overview, sched, profile, io or power"};
  }
  // The overview has its samples even where there is no ftrace.
  const auto add_events = name == overview ? wish_for_events : require_events;
  add_events(request, switch_events);
  add_events(request, interrupt_events);
  wish_for_events(request, "sched:sched_waking");
  // The interrupts that bypass the generic handler, on ARM, x86 and PowerPC.
  wish_for_events(request, "ipi:ipi_e* irq_vectors:*_entry irq_vectors:*_exit powerpc:timer_interrupt_e*");
}

// After all else that can ask for samples.
void add_overview_samples(wire::Request& request) {
  if (request.stacks) return;
  request.stacks = true;
  request.optional_stacks = !request.off_cpu && request.stack_size == 0 && !request.whole_stacks;
  request.optional_samples = request.optional_stacks && request.sample_hz == 0;
  if (request.sample_hz == 0) request.sample_hz = 99;
}

wire::Effort parse_codec(const std::string& name) {
  if (name != "light" && name != "dense") throw UsageError{"--codec cannot be '" + name + "'", "give light or dense"};
  return name == "light" ? wire::Effort::light : wire::Effort::dense;
}

std::uint32_t parse_stack_size(const std::string& text) {
  constexpr std::uint64_t largest = wire::StackShape::largest_stack;
  const auto size = parse_size("--stack-size", text);
  if (size < 64 || size > largest + 8) throw UsageError{"--stack-size cannot be '" + text + "'", "give 64 to 64K"};
  return static_cast<std::uint32_t>(std::min((size + 7) / 8 * 8, largest));
}

}  // namespace

std::uint64_t parse_duration(const std::string& text) {
  const auto duration_ns = parse_seconds_as_ns("--duration", text);
  if (duration_ns == 0) throw UsageError{"--duration cannot be 0", "leave it out to record until Ctrl-C"};
  return duration_ns;
}

Option counter_option(std::string help, std::vector<std::string>& specs) {
  const auto add = [&specs](const std::string& spec) {
    check_counter_spec(spec);
    specs.push_back(spec);
  };
  return {"--counter", "EVENT", std::move(help), add, Option::Count::repeated};
}

Option pids_option(std::string help, std::vector<std::int32_t>& pids) {
  constexpr std::uint64_t highest_pid = 1 << 22;
  const auto add = [&pids](const std::string& pid) {
    pids.push_back(static_cast<std::int32_t>(parse_count("--pid", pid, 1, highest_pid)));
  };
  return {"--pid", "PID", std::move(help), [add](const std::string& list) { for_each_item(list, add); },
          Option::Count::repeated};
}

std::vector<wire::CounterChoice> choices_of(const std::vector<ResolvedCounter>& counters,
                                            const std::function<void(const std::string&)>& warn) {
  std::vector<wire::CounterChoice> choices;
  for (const auto& counter : counters) {
    const bool is_news = &*std::ranges::find(counters, counter.warning, &ResolvedCounter::warning) == &counter;
    if (is_news && !counter.warning.empty()) warn("warning: " + counter.warning);
    choices.push_back(counter.choice);
  }
  return choices;
}

void RequestOptions::add_to(std::vector<Option>& options) {
  constexpr auto repeated = Option::Count::repeated;
  using Value = const std::string&;
  auto& r = request_;
  const auto add_event = [&r](Value pattern) { r.events.push_back({pattern, ""}); };
  const auto name_preset = [this](Value name) {
    wire::Request trial;
    add_preset(name, trial);  // So that a wrong name in a config file is reported with its line.
    presets_.push_back(name);
  };
  const std::vector<Option> own{
      {"--preset", "NAME", "Record what a question needs: overview (the default), sched, profile, io or power",
       [name_preset](Value list) { for_each_item(list, name_preset); }, repeated},
      {"-e,--event", "SYSTEM:EVENT", "Record this event, system or glob; ftrace:print is programs' markers",
       [add_event](Value list) { for_each_item(list, add_event); }, repeated},
      {"-f,--filter", "FILTER", "Kernel filter for the events named since the last filter",
       [this](Value filter) { add_filter(filter); }, repeated},
      {"--sample", "HZ", "Sample each CPU this often, with kernel call chains",
       [&r](Value hz) { r.sample_hz = static_cast<std::uint32_t>(parse_count("--sample", hz, 1, 100'000)); }},
      counter_option("Sample this (999 Hz): a name, PMU/TERM=VALUE,.../ or rCODE, with :u, :k or :p; {A,B} is a group",
                     wish_.specs),
      flag_option("--mem", "Sample loads and stores with their address, source and cost, for 'sonde c2c'",
                  wish_.memory),
      flag_option("--stacks", "Copy the user's stack with each sample, for whole call stacks (499 Hz)", r.stacks),
      flag_option("--off-cpu", "Copy the stack of each thread that leaves a CPU, to show where it waits", r.off_cpu),
      {"--stack-size", "SIZE", "How much of a stack to copy (up to 64K, as the rate and memory allow)",
       [&r](Value size) { r.stack_size = parse_stack_size(size); }},
      flag_option("--whole-stacks", "Keep every word of the stack copies, secrets too, not only what unwinding needs",
                  r.whole_stacks),
      pids_option("Record only this process, with its threads and children", r.pids),
      text_option("--tracer", "NAME", "Run a tracer, such as function or function_graph", r.tracer),
      {"--function", "GLOB", "Limit the tracer to these kernel functions",
       [&r](Value glob) { r.functions.push_back(glob); }, repeated},
      {"--kprobe", "SPEC", "Add and record a kprobe: 'vfs_read', 'r:done vfs_read $retval'",
       [&r](Value spec) { r.kprobes.push_back(spec); }, repeated},
      flag_option("--event-stacks", "Record the kernel's stack after each event", r.event_stacks),
      {"--buffer", "SIZE", "Size of each kernel ring, per CPU",
       [&r](Value size) { r.buffer_size = parse_size("--buffer", size); }},
      {"--duration", "SECONDS", "Stop after this long", [&r](Value time) { r.duration_ns = parse_duration(time); }},
      {"--max-size", "SIZE", "Stop before the file grows past this",
       [&r](Value size) { r.max_size = parse_size("--max-size", size); }},
      {"--codec", "light|dense", "Spare the device's CPU, or the link (by how busy each is)",
       [&r](Value name) { r.effort = parse_codec(name); }},
      flag_option("--take-over", "Use the top-level ftrace buffer even if another tracer is using it", r.take_over)};
  for (Option option : own) {
    option.set = [this, set = option.set](Value value) {
      any_given_ = true;
      set(value);
    };
    options.push_back(std::move(option));
  }
}

void RequestOptions::add_filter(const std::string& filter) {
  if (trim(filter).empty()) throw UsageError{"a filter is empty", "give one such as 'prev_pid == 1', or leave -f out"};
  if (request_.events.empty() && leading_filter_.empty()) {
    leading_filter_ = filter;
    return;
  }
  if (first_unfiltered_ == request_.events.size() || !leading_filter_.empty()) {
    throw UsageError{"it is unclear which events the filter '" + filter + "' is for",
                     "put each -f after its -e, and join conditions with &&"};
  }
  for (; first_unfiltered_ < request_.events.size(); ++first_unfiltered_) {
    request_.events[first_unfiltered_].filter = filter;
  }
}

std::optional<CounterWish> RequestOptions::counters() const {
  return wish_.specs.empty() && !wish_.memory ? std::nullopt : std::optional{wish_};
}

wire::Request RequestOptions::request() const {
  auto request = request_;
  if (!leading_filter_.empty()) {
    if (request.events.empty()) throw UsageError{"-f has no event to filter", "name one with -e"};
    for (auto& event : request.events) event.filter = leading_filter_;
  }
  auto presets = presets_;
  const bool samples = request.sample_hz != 0 || request.stacks || request.off_cpu || counters();
  if (presets.empty() && request.events.empty() && request.kprobes.empty() && request.tracer.empty() && !samples) {
    presets.emplace_back(overview);
  }
  for (const auto& name : presets) add_preset(name, request);
  if (request.stacks && request.sample_hz == 0) request.sample_hz = 499;
  if (counters() && request.sample_hz == 0) request.sample_hz = 999;
  if (std::ranges::find(presets, overview) != presets.end()) add_overview_samples(request);
  if (!request.functions.empty() && request.tracer.empty()) {
    throw UsageError{"--function limits a tracer", "add --tracer function or --tracer function_graph"};
  }
  if (request.stack_size != 0 && !request.stacks && !request.off_cpu) {
    throw UsageError{"--stack-size is for stack copies", "add --stacks or --off-cpu"};
  }
  if (request.whole_stacks && !request.stacks && !request.off_cpu) {
    throw UsageError{"--whole-stacks is for stack copies", "add --stacks or --off-cpu"};
  }
  return request;
}

}  // namespace sonde
