#include "daemon/sources/ftrace_plan.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "daemon/sources/clock.hpp"
#include "daemon/sources/kprobes.hpp"

namespace sonde {
namespace {

std::vector<ChosenEvent> requested_events(const TraceFolder& top, const wire::Request& request, const Notify& notify) {
  auto choices = request.events;
  for (const auto& spec : request.kprobes) {
    const auto probe = define_kprobe(spec, TracingLease::own_name);
    add_kprobe(top, probe);
    choices.push_back({std::string{TracingLease::own_name} + ':' + probe.event, ""});
  }
  if (choices.empty() && request.optional_events.empty()) return {};
  const auto offered = offered_names(top).events;
  std::ranges::move(available_choices(request.optional_events, offered, notify), std::back_inserter(choices));
  return choose_events(choices, offered);
}

bool offers_tracer(const TraceFolder& folder, const std::string& tracer) {
  return lists_name(folder.try_read("available_tracers").value_or(""), tracer);
}

// function_graph runs in an instance from Linux 6.11, and an instance's tracer can follow a process from 4.8.
bool runs_tracer(const TraceFolder& instance, const wire::Request& request) {
  return offers_tracer(instance, request.tracer) && (request.pids.empty() || instance.has("set_ftrace_pid"));
}

void check_top_level_is_free(const TraceFolder& top, bool take_over, const Notify& notify) {
  const auto tracer = std::string{trim(top.read("current_tracer"))};
  const auto events = top.read("set_event");
  std::string_view first_event = events;
  if (tracer == "nop" && events.empty()) return;
  const auto cause = "another tracer is using the top-level ftrace buffer (" +
                     (tracer != "nop" ? "the tracer " + tracer : "the event " + std::string{take_word(first_event)}) +
                     " is on)";
  if (!take_over) throw SetupError{cause, "stop it, or pass --take-over to borrow the buffer, which empties it"};
  notify(cause + "; its settings will be put back afterwards");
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

FtracePlan::FtracePlan(TracingLease& lease, const wire::Request& request, bool perf_takes_clock, const Notify& notify)
    : top{lease.top()},
      clock{choose_trace_clock(top.read("trace_clock"), perf_takes_clock)},
      events{requested_events(top, request, notify)} {
  if (!request.tracer.empty() && !offers_tracer(top, request.tracer)) {
    throw SetupError{"this kernel has no tracer '" + request.tracer + "'",
                     "choose from " + join(offered_names(top).tracers, ", ")};
  }
  const bool is_monotonic = clock == monotonic_trace_clock;
  if (is_monotonic) reset_clock_offset(0);
  if (is_monotonic && events.empty() && request.tracer.empty()) return;

  const auto instance = lease.create_instance();
  TraceBuffer borrowed{top, &lease.top_settings(), !std::ranges::all_of(events, &ChosenEvent::top_level),
                       request.tracer};
  if (instance) {
    instance->write("tracing_on", "0");
    instance->write("buffer_size_kb", "1");  // It starts at 1.4 MB a CPU, which may be over the budget.
    set_filters(*instance, events, notify);
    const TraceBuffer own{*instance, nullptr, std::exchange(borrowed.has_events, false),
                          runs_tracer(*instance, request) ? std::exchange(borrowed.tracer, {}) : ""};
    if (!own.markers_only()) buffers.push_back(own);
  }
  const bool reads_top = !borrowed.markers_only() || std::ranges::any_of(events, &ChosenEvent::top_level);
  if (reads_top || !instance) {
    check_top_level_is_free(top, request.take_over, notify);
    borrowed.claim("tracing_on");  // Saved first, so put back last.
  }
  if (!instance) {
    notify(
        "this kernel has no ftrace instances with settings of their own (Linux 4.4 has); the top-level buffer is "
        "borrowed, and its settings will be put back");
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
