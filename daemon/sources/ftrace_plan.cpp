#include "daemon/sources/ftrace_plan.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/options/values.hpp"
#include "daemon/sources/clock.hpp"
#include "daemon/sources/kprobes.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {
namespace {

// The kprobes are added to `group`, though a request knows them by our own name.
std::vector<ChosenEvent> requested_events(const TraceFolder& top, const wire::Request& request, std::string_view group,
                                          const Notify& notify) {
  const auto own_prefix = std::string{TracingLease::own_name} + ':';
  auto choices = request.events;
  std::vector<std::string> probes;
  for (const auto& spec : request.kprobes) {
    const auto probe = define_kprobe(spec, group);
    add_kprobe(top, probe);
    choices.push_back({probes.emplace_back(own_prefix + probe.event), ""});
  }
  if (choices.empty() && request.optional_events.empty()) return {};
  auto offered = offered_names(top).events;
  std::erase_if(offered, [&](std::string_view name) {
    const auto system = take_until(name, ':');
    return system == TracingLease::own_name || system == group;
  });
  offered.insert(offered.end(), probes.begin(), probes.end());
  std::ranges::move(available_choices(request.optional_events, offered, notify), std::back_inserter(choices));
  auto events = choose_events(choices, offered);
  for (auto& event : events) {
    if (event.system == TracingLease::own_name) event.system = group;
  }
  return events;
}

bool offers_tracer(const TraceFolder& folder, const std::string& tracer) {
  return lists_name(folder.try_read("available_tracers").value_or(""), tracer);
}

// function_graph runs in an instance from Linux 6.11, and an instance's tracer can follow a process from 4.8.
bool runs_tracer(const TraceFolder& instance, const wire::Request& request) {
  return offers_tracer(instance, request.tracer) && (request.pids.empty() || instance.has("set_ftrace_pid"));
}

void check_tracer(const TraceFolder& top, const wire::Request& request) {
  if (request.tracer.empty()) return;
  if (!offers_tracer(top, request.tracer)) {
    throw SetupError{"this kernel has no tracer '" + request.tracer + "'",
                     "choose from " + join(offered_names(top).tracers, ", ")};
  }
  check_functions(top, request.functions);
}

// A reader of its pipes would take our pages, and no loss would show. 0 if there is none.
std::int32_t reader_of(const TraceFolder& top) {
  for (const auto pid : ids_in("/proc")) {
    const auto files = "/proc/" + std::to_string(pid) + "/fd/";
    for (const auto& number : pid == ::getpid() ? std::vector<std::string>{} : list_folder(files)) {
      std::array<char, 128> target{};
      if (::readlink((files + number).c_str(), target.data(), target.size() - 1) <= 0) continue;
      const std::string_view path = target.data();
      if (path.find("/trace_pipe") == std::string_view::npos) continue;
      if (path == top.path("trace_pipe") || path.starts_with(top.path("per_cpu/"))) return pid;
    }
  }
  return 0;
}

// As after a traceoff trigger.
bool holds_stopped_trace(const TraceFolder& top) {
  return top.read("tracing_on").starts_with('0') &&
         std::ranges::any_of(list_folder(top.path("per_cpu")), [&](const std::string& cpu) {
           const auto stats = top.try_read("per_cpu/" + cpu + "/stats").value_or("");
           return ring_statistic(stats, "entries", WordSize::bits64).value_or(0) != 0;
         });
}

// Empty if the top-level buffer is idle. A stopped trace counts unless the request can be met nowhere else.
std::string use_of_top_level(const TraceFolder& top, bool is_only_place) {
  const auto tracer = std::string{trim(top.read("current_tracer"))};
  const auto events = top.read("set_event");
  const auto used = [](const std::string& how) {
    return "another tracer is using the top-level ftrace buffer (" + how + ")";
  };
  std::string_view first_event = events;
  if (tracer != "nop") return used("the tracer " + tracer + " is on");
  if (!events.empty()) return used("the event " + std::string{take_word(first_event)} + " is on");
  if (!is_only_place && holds_stopped_trace(top)) return used("it holds a trace that was stopped");
  const auto reader = reader_of(top);
  return reader == 0 ? "" : used("process " + std::to_string(reader) + " is reading it");
}

void check_top_level(const std::string& use, const wire::Request& request, const std::string& why_needed) {
  if (use.empty() || request.take_over) return;
  throw SetupError{why_needed.empty() ? use : why_needed + ", and " + use,
                   "stop it, or pass --take-over to borrow the buffer, which empties it"};
}

// Empty if there is room. An instance may take a quarter of what is free, or half if the top level is not to be had.
std::string lack_of_room(const InstanceCost& cost, const FreeMemory& free,
                         const std::function<std::string(bool)>& use) {
  if (cost.at_first <= free.for_kernel / 4 || (cost.at_first <= free.for_kernel / 2 && !use(false).empty())) return "";
  return "an ftrace instance would take " + size_text(cost.at_first) + " of the " + size_text(free.for_kernel) +
         " that the kernel has free";
}

// A filter outlasts the tracer that set it, and would hide events from us.
void clear_filters(const TraceBuffer& top, const std::vector<ChosenEvent>& events) {
  for (const auto& event : events) {
    if (event.top_level()) continue;
    const auto file = event.folder() + "/filter";
    if (!event.filter.empty() || trim(top.folder.try_read(file).value_or("none")) != "none") top.set(file, "0");
  }
}

// From Linux 6.8, the top level's pages may be several of the system's, and hold events that no reader expects.
void use_plain_pages(const TraceBuffer& top, const Notify& notify) {
  const std::string file = "buffer_subbuf_size_kb";
  const auto plain = std::to_string(::sysconf(_SC_PAGESIZE) / 1024);
  const std::string size{trim(top.folder.try_read(file).value_or(plain))};
  if (size == plain) return;
  top.claim_sizes();  // They are rounded to whole pages, so they must come back after the page size.
  top.set(file, plain);
  notify("the top-level ftrace buffer's sub-buffers are " + plain + " KiB for this recording, not " + size +
         " KiB, which limits the length of a marker");
}

}  // namespace

// Before Linux 6.6 each file of each event pins an inode and a dentry. Measured on 6.1: 4.2 KiB an event on ARM32.
InstanceCost instance_cost(const TraceFolder& top) {
  constexpr std::uint64_t first_ring_size = 1408 * 1024 * 9 / 8;  // TRACE_BUF_SIZE_DEFAULT, and its bookkeeping.
  const auto layout = parse_header_page(top.try_read("events/header_page").value_or(""));
  const auto word_size = static_cast<std::uint64_t>(layout ? layout->word_size : WordSize::bits64);
  const std::uint64_t cpus = list_folder(top.path("per_cpu")).size();
  const auto events = static_cast<std::uint64_t>(std::ranges::count(top.read("available_events"), '\n'));
  const auto kept = (events + 64 + 2 * cpus) * 1100 * word_size;
  return {kept, kept + cpus * first_ring_size};
}

FtraceNeeds check_ftrace(const TraceFolder& top, const wire::Request& request, const FreeMemory& free,
                         const FtracePlan* running) {
  std::vector<ChosenEvent> events;
  try {
    events = requested_events(top, request, TracingLease::trial_name, [](const std::string&) {});
    check_filters(top, events);
  } catch (...) {
    remove_kprobes(top, TracingLease::trial_name);
    throw;
  }
  remove_kprobes(top, TracingLease::trial_name);
  check_tracer(top, request);

  const auto use = [&](bool is_only_place) {
    return running != nullptr && running->displaced ? *running->displaced : use_of_top_level(top, is_only_place);
  };
  bool reads_top = std::ranges::any_of(events, &ChosenEvent::top_level);
  FtraceNeeds needs;
  std::string why_not;
  if (!std::ranges::all_of(events, &ChosenEvent::top_level) || !request.tracer.empty()) {
    const auto cost = instance_cost(top);
    why_not = lack_of_room(cost, free, use);
    if (why_not.empty() && top.has("instances")) needs = {1, cost.kept};
    // Only an instance can tell which tracers it runs.
    const TraceFolder instance{top.path("instances/").append(TracingLease::own_name)};
    const bool runs = path_exists(instance.path()) ? runs_tracer(instance, request) : request.tracer == "function";
    reads_top = reads_top || needs.buffers == 0 || (!request.tracer.empty() && !runs);
  }
  if (reads_top) check_top_level(use(why_not.empty()), request, why_not);
  needs.buffers += reads_top ? 1 : 0;
  return needs;
}

FtracePlan::FtracePlan(TracingLease& lease, const wire::Request& request, const FreeMemory& free, bool perf_takes_clock,
                       const Notify& notify)
    : top{lease.top()},
      clock{choose_trace_clock(top.read("trace_clock"), perf_takes_clock)},
      events{requested_events(top, request, TracingLease::own_name, notify)} {
  check_tracer(top, request);
  const bool is_monotonic = clock == monotonic_trace_clock;
  if (is_monotonic) reset_clock_offset(0);
  if (is_monotonic && events.empty() && request.tracer.empty()) return;

  TraceBuffer borrowed{top, &lease.top_settings(), !std::ranges::all_of(events, &ChosenEvent::top_level),
                       request.tracer};
  const auto use_of_top = [&](bool is_only_place) { return use_of_top_level(top, is_only_place); };
  bool lacks_room = false;
  std::optional<TraceFolder> instance;
  std::string why_not;
  if (!borrowed.markers_only() || !is_monotonic) {
    const auto cost = instance_cost(top);
    why_not = lack_of_room(cost, free, use_of_top);
    lacks_room = !why_not.empty();
    if (why_not.empty()) instance = lease.create_instance();
    if (instance) instance_memory = cost.kept;
    if (!instance && why_not.empty())
      why_not = "this kernel has no ftrace instances with settings of their own (Linux 4.4 has)";
  }
  if (instance) {
    instance->write("tracing_on", "0");
    instance->write("buffer_size_kb", "1");
    set_filters(*instance, events, notify);
    const TraceBuffer own{*instance, nullptr, std::exchange(borrowed.has_events, false),
                          runs_tracer(*instance, request) ? std::exchange(borrowed.tracer, {}) : ""};
    if (!own.markers_only()) buffers.push_back(own);
    if (own.markers_only() && is_monotonic) {
      lease.remove_instance();
      instance_memory = 0;
    }
  }
  const bool reads_top = !borrowed.markers_only() || std::ranges::any_of(events, &ChosenEvent::top_level);
  if (reads_top || !instance) {
    const auto use = use_of_top(!lacks_room);
    check_top_level(use, request, why_not);
    if (!use.empty()) notify(use + "; its settings will be put back afterwards");
    displaced = use;
    borrowed.claim("tracing_on");  // Saved first, so put back last.
  }
  if (!instance) {
    if (!why_not.empty()) notify(why_not + "; the top-level buffer is borrowed, and its settings will be put back");
    clear_filters(borrowed, events);
    set_filters(top, events, notify);
  }
  if (reads_top) {
    use_plain_pages(borrowed, notify);
    buffers.push_back(borrowed);
  }
  if (is_monotonic) return;

  const TraceBuffer timekeeper = instance ? TraceBuffer{*instance} : borrowed;
  timekeeper.set("trace_clock", clock);
  clock_follower.emplace(timekeeper.folder);
  notify(
      "this kernel cannot put events and samples on CLOCK_MONOTONIC (Linux 4.1 can); all times are on the "
      "scheduler's clock, which may differ a little between CPUs");
}

std::vector<ChosenEvent> FtracePlan::formats() const {
  std::vector<ChosenEvent> all;
  if (buffers.empty()) return all;
  for (const auto& name : list_folder(top.path("events/ftrace"))) all.push_back({"ftrace", name, ""});
  std::ranges::copy_if(events, std::back_inserter(all), [](const auto& event) { return !event.top_level(); });
  return all;
}

}  // namespace sonde
