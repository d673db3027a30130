#include "daemon/sources/ftrace_source.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "common/base/text.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {
namespace {

// As tracing_cpumask takes it: hex digits, in groups of eight.
std::string mask_of_all(std::size_t cpus) {
  std::string mask = cpus % 4 == 0 ? "" : std::to_string((1U << cpus % 4) - 1);
  for (auto digits = cpus / 4; digits > 0; --digits) mask.append(digits % 8 == 0 && !mask.empty() ? ",f" : "f");
  return mask;
}

void set_up_rings(const TraceBuffer& buffer, const FtraceSettings& settings, const std::string& clock) {
  // First, since most other writes would grow a ring that was never used to the kernel's default size.
  buffer.claim_sizes();
  buffer.set("buffer_size_kb", std::to_string(std::max<std::size_t>(settings.ring_size / 1024, 1)));
  if (buffer.top_level()) {
    buffer.set("current_tracer", "nop");
    buffer.set("set_event", "");
    buffer.set_if_offered("tracing_cpumask", mask_of_all(list_folder(buffer.folder.path("per_cpu")).size()));
  }
  // An instance copies the top level's options, so all that we rely on are set. Overwriting marks the place of each
  // loss.
  buffer.set("options/overwrite", "1");
  buffer.set_if_offered("options/stacktrace", settings.event_stacks ? "1" : "0");
  buffer.set_if_offered("options/userstacktrace", "0");
  buffer.set_if_offered("buffer_percent", "25");
  buffer.set("trace_clock", clock);
  // Setting the clock empties the rings and zeroes their counters, but not before Linux 3.8.
  if (buffer.top_level()) buffer.folder.write("trace", "");
}

// Events and the function tracers each have their own lists of threads.
struct ThreadControls {
  const char* chosen;
  const char* left_out;
  const char* follow_forks;
  const char* cannot_choose;
  const char* cannot_follow;
};
constexpr ThreadControls event_threads{
    "set_event_pid", "set_event_notrace_pid", "options/event-fork",
    "this kernel cannot limit events to a process (Linux 4.4 can); those of all processes are recorded",
    "this kernel cannot follow a process's new threads and children (Linux 4.7 can); their events are missed"};
constexpr ThreadControls tracer_threads{
    "set_ftrace_pid", "set_ftrace_notrace_pid", "options/function-fork",
    "this kernel cannot limit the tracer to a process; all processes are traced",
    "this kernel's tracer may miss a process's new threads and children (Linux 4.12 follows them)"};

void choose_threads(const TraceBuffer& buffer, const ThreadControls& controls, const std::vector<std::int32_t>& pids,
                    const Notify& notify) {
  buffer.set_if_offered(controls.left_out, "");
  const bool follows = buffer.set_if_offered(controls.follow_forks, pids.empty() ? "0" : "1");
  if (pids.empty()) {
    buffer.set_if_offered(controls.chosen, "");
    return;
  }
  const TraceFolder& folder = buffer.claim(controls.chosen);
  if (!folder.has(controls.chosen)) return notify(controls.cannot_choose);
  if (!follows) notify(controls.cannot_follow);
  if (!folder.try_write_lines(controls.chosen, id_lines(pids) + id_lines(family_threads(pids)))) {
    const int error = errno;
    throw system_failure("write " + folder.path(controls.chosen), error);
  }
  // The kernel adds the children of listed threads, so a second look catches those born during the first.
  folder.try_append(controls.chosen, id_lines(family_threads(pids)));
}

// Every function of our reads and writes would be traced, and each page would cause several more.
void leave_out_own_calls(const TraceBuffer& buffer, const Notify& notify) {
  if (buffer.set_if_offered(tracer_threads.left_out, id_lines(own_threads()))) return;
  notify("this kernel cannot keep the tracer from sonded's own threads (Linux 5.7 can); narrow it with --function");
}

void choose_functions(const TraceBuffer& buffer, const std::vector<std::string>& globs) {
  const std::string list = "set_ftrace_filter";
  for (const auto* file : {"set_ftrace_filter", "set_ftrace_notrace", "set_graph_function", "set_graph_notrace"}) {
    buffer.set_if_offered(file, "");
  }
  for (const auto& glob : globs) {
    if (!buffer.claim(list).try_append(list, glob + '\n')) throw unknown_function(glob);
  }
}

// Only the top level has these lists, but they rule the graph tracer of an instance too. An empty one shows a comment.
void tell_of_graph_filters(const TraceFolder& top, const Notify& notify) {
  for (const auto* file : {"set_graph_function", "set_graph_notrace"}) {
    const auto functions = top.try_read(file).value_or("");
    if (!functions.empty() && !functions.starts_with('#'))
      notify("another program has set " + top.path(file) + ", which hides calls from this recording too; empty it");
  }
}

}  // namespace

FtraceSource::FtraceSource(const FtracePlan& plan, const FtraceSettings& settings, const Notify& notify)
    : buffers_{plan.buffers}, guard_{plan} {
  if (buffers_.empty()) return;
  if (!plan.top.has("buffer_percent")) {
    notify("this kernel has no buffer_percent (Linux 5.0 has), so sonded wakes far more often and costs more CPU");
  }
  for (std::size_t index = 0; index < buffers_.size(); ++index) {
    const TraceBuffer& buffer = buffers_[index];
    // The top level stays on if it can: while it is off, programs that write markers get errors.
    if (!buffer.markers_only()) buffer.set("tracing_on", "0");
    set_up_rings(buffer, settings, plan.clock);
    for (const auto& event : plan.events) {
      if (buffer.top_level() && event.top_level())
        buffer.set_if_offered(event.name == "print" ? "options/markers" : "options/trace_printk", "1");
    }
    if (buffer.has_events) {
      choose_threads(buffer, event_threads, settings.pids, notify);
      enable_events(buffer.folder, plan.events, notify);
    }
    if (!buffer.tracer.empty()) {
      choose_threads(buffer, tracer_threads, settings.pids, notify);
      if (settings.functions.empty() && settings.pids.empty()) leave_out_own_calls(buffer, notify);
      choose_functions(buffer, settings.functions);
      if (buffer.tracer == "function_graph" && !buffer.top_level()) tell_of_graph_filters(plan.top, notify);
      buffer.set("current_tracer", buffer.tracer);
    }
    // If we are killed, closing free_buffer frees the rings, and stops the buffer. Markers alone cost the device
    // nothing, and programs should go on writing them.
    if (buffer.set_if_offered("options/disable_on_free", buffer.markers_only() ? "0" : "1")) {
      dead_mans_switches_.push_back(File::try_open(buffer.folder.path("free_buffer"), O_WRONLY));
    }
    for (const auto& name : list_folder(buffer.folder.path("per_cpu"))) {
      const auto cpu = parse_number<std::uint32_t>(name.substr(std::string_view{"cpu"}.size())).value();
      rings_.emplace_back(TraceFolder{buffer.folder.path("per_cpu/" + name)},
                          wire::Stream{StreamKind::events, static_cast<std::uint16_t>(index), cpu}, settings.layout);
    }
  }
}

void FtraceSource::switch_on() {
  for (const auto& buffer : buffers_) buffer.folder.write("tracing_on", "1");
}

void FtraceSource::add_waits(std::vector<int>& descriptors) const {
  for (const auto& ring : rings_) descriptors.push_back(ring.descriptor());
}

void FtraceSource::drain(Sink& sink, std::uint64_t until_ns) {
  for (auto& ring : rings_) ring.drain(sink, until_ns, &guard_);
}

void FtraceSource::flush(Sink& sink) {
  for (auto& ring : rings_) ring.flush(sink);
  guard_.end_round(sink);
}

// A buffer of markers stays on, so that their writers get no errors. The last drain ends by the clock.
void FtraceSource::switch_off() {
  for (const auto& buffer : buffers_) {
    if (!buffer.markers_only()) buffer.folder.try_write("tracing_on", "0");
  }
}

void FtraceSource::settle(Sink& sink) {
  for (auto& ring : rings_) ring.settle(sink);
}

}  // namespace sonde
