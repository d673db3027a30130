#include "daemon/sources/ftrace_plan.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "daemon/sources/kprobes.hpp"

namespace sonde {
namespace {

bool offers_tracer(const TraceFolder& folder, const std::string& tracer) {
  const auto text = folder.read("available_tracers");
  for (std::string_view rest = text; !rest.empty();) {
    if (take_word(rest) == tracer) return true;
  }
  return false;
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

}  // namespace

FtracePlan::FtracePlan(const TracingLease& lease, const wire::Request& request, const Notify& notify)
    : top{lease.top()} {
  auto choices = request.events;
  for (const auto& spec : request.kprobes) {
    const auto probe = define_kprobe(spec, TracingLease::own_name);
    add_kprobe(top, probe);
    choices.push_back({std::string{TracingLease::own_name} + ':' + probe.event, ""});
  }
  if (!choices.empty() || !request.optional_events.empty()) {
    const auto offered = offered_names(top).events;
    std::ranges::move(available_choices(request.optional_events, offered, notify), std::back_inserter(choices));
    events = choose_events(choices, offered);
  }
  auto tracer = request.tracer;
  if (!tracer.empty() && !offers_tracer(top, tracer)) {
    throw SetupError{"this kernel has no tracer '" + tracer + "'",
                     "choose from " + join(offered_names(top).tracers, ", ")};
  }
  if (events.empty() && tracer.empty()) return;

  const TraceFolder instance = lease.create_instance();
  instance.write("tracing_on", "0");
  instance.write("buffer_size_kb", "1");  // It starts at 1.4 MB a CPU, which may be over the budget.
  set_filters(instance, events, notify);
  // Before Linux 6.11, function_graph runs only at the top level.
  const auto instance_tracer = !tracer.empty() && offers_tracer(instance, tracer) ? std::exchange(tracer, {}) : "";
  if (!instance_tracer.empty() || !std::ranges::all_of(events, &ChosenEvent::top_level)) {
    buffers.push_back({instance, false, instance_tracer});
  }
  if (!tracer.empty() || std::ranges::any_of(events, &ChosenEvent::top_level)) {
    check_top_level_is_free(top, request.take_over, notify);
    buffers.push_back({top, true, tracer});
  }
}

std::vector<ChosenEvent> FtracePlan::formats() const {
  std::vector<ChosenEvent> all;
  if (buffers.empty()) return all;
  for (const auto& name : list_folder(top.path("events/ftrace"))) all.push_back({"ftrace", name, ""});
  std::ranges::copy_if(events, std::back_inserter(all), [](const auto& event) { return !event.top_level(); });
  return all;
}

}  // namespace sonde
