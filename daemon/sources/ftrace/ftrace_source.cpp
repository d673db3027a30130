#include "daemon/sources/ftrace/ftrace_source.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "common/base/text.hpp"
#include "daemon/sources/clock.hpp"
#include "daemon/sources/ftrace/formats.hpp"
#include "daemon/sources/ftrace/without_ftrace.hpp"
#include "daemon/sources/perf/perf_event.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {
namespace {

// As tracing_cpumask takes it: hex digits, in groups of eight.
std::string mask_of_all(std::size_t cpus) {
  std::string mask = cpus % 4 == 0 ? "" : std::to_string((1U << cpus % 4) - 1);
  for (auto digits = cpus / 4; digits > 0; --digits) mask.append(digits % 8 == 0 && !mask.empty() ? ",f" : "f");
  return mask;
}

void set_up_rings(const TraceBuffer& buffer, std::size_t ring_size, bool event_stacks, const std::string& clock) {
  // First, since most other writes would grow a ring that was never used to the kernel's default size.
  buffer.claim_sizes();
  buffer.set("buffer_size_kb", std::to_string(std::max<std::size_t>(ring_size / 1024, 1)));
  if (buffer.top_level()) {
    buffer.set("current_tracer", "nop");
    buffer.set("set_event", "");
    buffer.set_if_offered("tracing_cpumask", mask_of_all(list_folder(buffer.folder.path("per_cpu")).size()));
  }
  // An instance copies the top level's options, so all that we rely on are set. Overwriting marks the place of each
  // loss.
  buffer.set("options/overwrite", "1");
  buffer.set_if_offered("options/stacktrace", event_stacks ? "1" : "0");
  buffer.set_if_offered("options/userstacktrace", "0");
  buffer.set_if_offered("buffer_percent", "25");
  buffer.set("trace_clock", clock);
  // Setting the clock empties the rings and zeroes their counters, but not before Linux 3.8.
  if (buffer.top_level()) buffer.folder.write("trace", "");
}

// With record-cmd, the kernel copies two threads' names at each switch and wake-up, for its own text. We have them from
// perf. Switching it off in an instance also does so for every event that is on in any buffer, and miscounts those that
// lack it already (trace_event_enable_cmd_record), so it is done only while none is on.
void spare_thread_names(const TraceFolder& top, const TraceFolder& instance) {
  const auto is_idle = [&](const std::string& folder) { return top.try_read(folder + "set_event") == ""; };
  const auto instance_is_idle = [&](const std::string& name) { return is_idle("instances/" + name + '/'); };
  if (is_idle("") && std::ranges::all_of(list_folder(top.path("instances")), instance_is_idle))
    instance.try_write("trace_options", "norecord-cmd");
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
void leave_out_own_calls(const TraceBuffer& buffer, const std::vector<std::int32_t>& own_threads,
                         const Notify& notify) {
  if (buffer.set_if_offered(tracer_threads.left_out, id_lines(own_threads))) return;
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

// A tracer writes faster than any event, and so can the long markers that programs write to the top level.
bool can_nap(const FtracePlan& plan) {
  const auto has_events = [](const TraceBuffer& buffer) { return buffer.has_events; };
  const auto is_faster = [](const TraceBuffer& buffer) {
    return !buffer.tracer.empty() || (buffer.top_level() && buffer.has_events);
  };
  return std::ranges::any_of(plan.buffers, has_events) && std::ranges::none_of(plan.buffers, is_faster);
}

}  // namespace

FtraceSource::FtraceSource(SourceContext& context, std::shared_ptr<TracingLease> lease, bool perf_takes_clock)
    : context_{context},
      plan_{std::move(lease), context.request, context.free, perf_takes_clock, context.notify},
      has_buffer_percent_{plan_.top.has("buffer_percent")},
      fastest_rate_{can_nap(plan_) && !has_buffer_percent_ ? fastest_event_rate(plan_.top) : 0} {}

Needs FtraceSource::needs() {
  Needs needs{.stream_types = {type_of(StreamKind::events)},
              .streams = plan_.buffers.size() * list_folder(plan_.top.path("per_cpu")).size(),
              .rings = plan_.buffers.size(),
              .kernel_memory = plan_.instance_memory,
              .claims = plan_.claims};
  if (plan_.clock != monotonic_trace_clock)
    needs.timers.push_back({300'000'000, [this](Sink&, std::uint64_t) { clock_follower_->follow(); }});
  return needs;
}

// ftrace takes a size without its pages' headers and rounds it up, to two pages at least (ring_buffer_resize). It adds
// a page for the reader and one for each open pipe.
std::uint64_t page_ring_memory(std::uint64_t size, std::uint64_t page_size) {
  const auto payload = page_size - 16;
  return (std::max<std::uint64_t>((size + payload - 1) / payload, 2) + 2) * page_size;
}

std::size_t page_ring_size(const Allowance& allowance, std::uint64_t useful_size) {
  const auto most_by_default = std::max<std::uint64_t>(useful_size, 2 << 20);
  const auto wanted = allowance.asked_ring != 0 ? allowance.asked_ring : std::min(allowance.ring, most_by_default);
  return static_cast<std::size_t>(std::max(wanted, allowance.page_size));
}

Footprint FtraceSource::fit(const Allowance& allowance) {
  // A ring that cannot call for us should hold what can come between two rounds.
  const auto for_naps = std::min<std::uint64_t>(fastest_rate_ * 2 / 5, 8 << 20);
  ring_size_ = page_ring_size(allowance, for_naps);
  Footprint footprint{.page_ring = ring_size_};
  for (const auto& buffer : plan_.buffers) {
    // Shared rings keep their size, and may outlast the recording that chose it, so each pays for them.
    const auto loan = buffer.markers_only() ? plan_.lease().top_level_loan() : nullptr;
    const auto size = loan && loan->has_only_markers ? loan->ring_size : ring_size_;
    footprint.rings += allowance.cpus * page_ring_memory(size, allowance.page_size);
    // A reader is woken by a ring that is a quarter full, and may take all that before another runs.
    if (buffer.markers_only()) footprint.own = marker_backlog_ = std::max<std::size_t>(size / 2, 64 << 10);
  }
  return footprint;
}

void FtraceSource::open() {
  plan_.size_instance(ring_size_);
  plan_.borrow_top_level(context_.notify);
  if (plan_.loan() != nullptr && plan_.loan()->ring_size == 0) plan_.loan()->ring_size = ring_size_;
  auto& description = context_.description;
  description.header_page =
      (plan_.buffers.empty() ? plan_.top : plan_.buffers.front().folder).read("events/header_page");
  layout_ = checked_page_layout(description.header_page);
  description.word_size = static_cast<std::uint8_t>(layout_.word_size);
  for (const auto& buffer : plan_.buffers)
    description.buffers.emplace_back(buffer.top_level() ? "" : TracingLease::own_name);
  description.shows_recorder = true;
  if (plan_.clock == monotonic_trace_clock) return;

  plan_.timekeeper().set("trace_clock", plan_.clock);
  clock_follower_.emplace(plan_.timekeeper().folder);
  description.clock = plan_.clock;
  description.time_ns = now_ns();
  description.wall_ns = wall_ns();
  context_.notify(
      "this kernel cannot put events and samples on CLOCK_MONOTONIC (Linux 4.1 can); all times are on the "
      "scheduler's clock, which may differ a little between CPUs");
}

void FtraceSource::arm() {
  if (plan_.buffers.empty()) return;
  const auto is_marker = [](const ChosenEvent& event) { return event.top_level() && event.name == "print"; };
  if (!is_mounted_for_all(plan_.top) && std::ranges::any_of(plan_.events, is_marker))
    context_.notify("programs can write no markers until this is done: mount -t tracefs nodev /sys/kernel/tracing");
  if (!has_buffer_percent_)
    context_.notify("this kernel has no buffer_percent (Linux 5.0 has), so sonded takes larger rings, or wakes more");
  const auto fill_ns = [this] {
    const auto rate = can_nap(plan_) && has_buffer_percent_ ? fastest_event_rate(plan_.top) : fastest_rate_;
    return rate == 0 ? 0 : ring_size_ * std::uint64_t{1'000'000'000} / rate;
  };
  naps_.emplace(rings_, ring_size_ / layout_.page_size, fill_ns, has_buffer_percent_);
  guard_.emplace(plan_, context_.own_threads);
  for (std::uint16_t index = 0; const auto& buffer : plan_.buffers) set_up(buffer, index++);
}

void FtraceSource::set_up(const TraceBuffer& buffer, std::uint16_t index) {
  const auto& request = context_.request;
  const auto& notify = context_.notify;
  TopLevelLoan* const loan = buffer.top_level() ? plan_.loan() : nullptr;
  const bool is_first = loan == nullptr || !loan->rings;
  // The top level stays on if it can: while it is off, programs that write markers get errors.
  if (!buffer.markers_only()) buffer.set("tracing_on", "0");
  if (is_first) set_up_rings(buffer, loan != nullptr ? loan->ring_size : ring_size_, request.event_stacks, plan_.clock);
  for (const auto& event : plan_.events) {
    if (buffer.top_level() && event.top_level())
      buffer.set_if_offered(event.name == "print" ? "options/markers" : "options/trace_printk", "1");
  }
  if (buffer.has_events) {
    if (!buffer.top_level()) spare_thread_names(plan_.top, buffer.folder);
    choose_threads(buffer, event_threads, request.pids, notify);
    enable_events(buffer.folder, plan_.events, notify);
  }
  if (!buffer.tracer.empty()) {
    choose_threads(buffer, tracer_threads, request.pids, notify);
    if (request.functions.empty() && request.pids.empty()) leave_out_own_calls(buffer, context_.own_threads, notify);
    choose_functions(buffer, request.functions);
    if (buffer.tracer == "function_graph" && !buffer.top_level()) tell_of_graph_filters(plan_.top, notify);
    buffer.set("current_tracer", buffer.tracer);
  }
  // If we are killed, closing free_buffer frees the rings, and stops the buffer. Markers alone cost the device
  // nothing, and programs should go on writing them.
  if (is_first && buffer.set_if_offered("options/disable_on_free", buffer.markers_only() ? "0" : "1"))
    (loan != nullptr ? loan->dead_mans_switch : dead_mans_switch_) =
        File::try_open(buffer.folder.path("free_buffer"), O_WRONLY);

  if (loan == nullptr || !buffer.markers_only()) {
    std::ranges::move(open_page_rings(buffer.folder, index, layout_), std::back_inserter(rings_));
    return;
  }
  if (is_first) loan->rings.emplace(buffer.folder, layout_);
  markers_ = loan->rings->subscribe(index, marker_backlog_);
}

void FtraceSource::switch_on(std::uint64_t) {
  for (const auto& buffer : plan_.buffers) buffer.folder.write("tracing_on", "1");
  if (!rings_.empty()) context_.drain(*this);
  if (markers_) context_.drain(*markers_);
}

void FtraceSource::add_metadata(Metadata& metadata) {
  if (plan_.buffers.empty()) return;
  auto events = plan_.events;
  std::erase_if(events, [](const ChosenEvent& event) { return event.top_level(); });
  auto identity = [top = plan_.top, events] { return formats_identity(top, events); };
  auto job = unless_cached(metadata, std::move(identity),
                           send_formats(plan_.top, events, context_.compressor, metadata.cache));
  metadata.jobs.emplace_back([kprobes = plan_.hold_kprobes(), job = std::move(job)](Frames& out) { return job(out); });
}

void FtraceSource::add_waits(std::vector<int>& descriptors) const { naps_->add_waits(descriptors); }

void FtraceSource::drain(Sink& sink, std::uint64_t until_ns) {
  naps_->before_drain();
  std::size_t most_pages = 0;
  for (auto& ring : rings_) {
    const auto before = ring.pages_since_flush();
    ring.drain(sink, until_ns, &*guard_);
    most_pages = std::max(most_pages, ring.pages_since_flush() - before);
  }
  naps_->after_drain(until_ns, most_pages);
}

void FtraceSource::flush(Sink& sink) {
  for (auto& ring : rings_) ring.flush(sink);
  guard_->end_round(sink);
}

// A buffer of markers stays on, so that their writers get no errors. The last drain ends by the clock.
void FtraceSource::switch_off() {
  for (const auto& buffer : plan_.buffers) {
    if (!buffer.markers_only()) buffer.folder.try_write("tracing_on", "0");
  }
}

void FtraceSource::settle(Sink& sink) {
  for (auto& ring : rings_) ring.settle(sink);
}

SourceType ftrace_source() {
  return {"ftrace",
          [](SourceContext& context) -> std::unique_ptr<Source> {
            if (auto stand_in = stand_in_for_ftrace(context)) return stand_in;
            return std::make_unique<FtraceSource>(context, TracingLease::acquire(context.notify),
                                                  kernel_perf_features().clock_choice);
          },
          [](const Notify& notify) { TracingLease::acquire(notify); }};
}

}  // namespace sonde
