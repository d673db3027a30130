#include "daemon/flight/triggers.hpp"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "common/abi/target.hpp"
#include "common/abi/trace_page.hpp"
#include "common/base/text.hpp"
#include "common/base/typed_names.hpp"
#include "common/options/values.hpp"
#include "daemon/sources/ftrace/ftrace_source.hpp"

namespace sonde {
namespace {

constexpr std::uint16_t trigger_buffer = UINT16_MAX;
constexpr std::size_t trigger_ring_size = 16 * 1024;
constexpr std::size_t longest_cause = 300;

bool is_marker(const wire::EventChoice& choice) { return event_matches(choice.pattern, "ftrace", "print"); }

std::uint16_t trigger_id(const TraceFolder& top, const ChosenEvent& event) {
  const auto id = event_id(top, event);
  if (!id) throw SetupError{"the format of " + event.full_name() + " has no ID", "report it with a copy of that file"};
  return *id;
}

// Each event once, with a filter that passes what any of its triggers would.
std::vector<ChosenEvent> joined_events(const std::vector<wire::EventChoice>& triggers, const TraceFolder& top) {
  const auto offered = offered_names(top).events;
  std::vector<ChosenEvent> events;
  for (const auto& trigger : triggers) {
    for (auto& event : choose_events({trigger}, offered)) {
      if (event.top_level() && event.name != "print") {
        throw SetupError{event.full_name() + " cannot be a trigger", "of the system ftrace, name only ftrace:print"};
      }
      const auto same = std::ranges::find(events, event.full_name(), &ChosenEvent::full_name);
      if (same == events.end()) {
        events.push_back(std::move(event));
      } else if (!same->filter.empty()) {
        same->filter = event.filter.empty() ? "" : '(' + same->filter + ") || (" + event.filter + ')';
      }
    }
  }
  return events;
}

std::string cause_of(const ChosenEvent& event) {
  return (event.full_name() + (event.filter.empty() ? "" : " if " + event.filter)).substr(0, longest_cause);
}

// Events go, with their filters, to a small instance of their own. Markers reach only the top-level buffer and cannot
// be filtered, but they can have a trigger: ours makes the kernel follow each one that matches with a stack entry.
class Triggers final : public Source, private RingReader {
 public:
  Triggers(SourceContext& context, std::vector<wire::EventChoice> triggers, bool markers_wanted,
           TriggerHandlers handlers);

  Needs needs() override { return {.kernel_memory = instance_memory_}; }
  Footprint fit(const Allowance& allowance) override {
    return {instance_memory_ == 0 ? 0 : allowance.cpus * page_ring_memory(trigger_ring_size, allowance.page_size)};
  }
  // Throws if the kernel lacks an event or refuses a filter.
  void open() override;
  // An earlier trigger is only counted, since there is nothing to show of it.
  void switch_on(std::uint64_t start_ns) override { start_ns_ = start_ns; }
  bool withholds(const wire::Stream& stream, ByteView bytes) override;
  bool withholds(const wire::Loss& loss) override;
  // The earliest trigger since the last round fires, and the others are counted.
  std::uint64_t end_round(std::uint64_t time_ns) override;

 private:
  struct LastMarker {
    std::int32_t tid = 0;
    std::string text;
    bool is_last_event = false;
  };
  void watch_markers(const TracingLease& lease, const std::string& filter);
  void watch_events(const FtraceSource& ftrace, const std::vector<ChosenEvent>& events);
  void note(std::uint64_t time_ns, const std::function<std::string()>& cause);
  void inspect_marker(LastMarker& last, std::uint64_t time_ns, ByteView payload);
  // It has no waits. A cause keeps its time, so it can wait for the next round: a storm costs one small ring a round.
  void drain(Sink& sink, std::uint64_t until_ns) override {
    for (auto& ring : rings_) ring.drain(sink, until_ns);
  }

  SourceContext& context_;
  std::vector<wire::EventChoice> triggers_;
  TriggerHandlers handlers_;
  std::optional<std::pair<std::uint64_t, std::string>> first_;  // Its time and its cause.
  std::uint64_t others_ = 0;
  std::uint64_t start_ns_ = UINT64_MAX;
  std::map<std::uint16_t, std::string> causes_;  // By event ID.

  std::uint64_t instance_memory_ = 0;
  std::shared_ptr<const TraceFolder> instance_;
  File dead_mans_switch_;
  std::vector<PageRing> rings_;

  std::shared_ptr<const void> marker_trigger_;
  std::optional<std::uint16_t> marker_buffer_;
  bool markers_recorded_;
  std::uint16_t print_id_ = 0;
  std::uint16_t stack_id_ = 0;
  std::map<std::uint32_t, LastMarker> last_markers_;  // By CPU.
};

Triggers::Triggers(SourceContext& context, std::vector<wire::EventChoice> triggers, bool markers_wanted,
                   TriggerHandlers handlers)
    : context_{context},
      triggers_{std::move(triggers)},
      handlers_{std::move(handlers)},
      markers_recorded_{markers_wanted} {
  if (std::ranges::all_of(triggers_, is_marker)) return;
  const auto cost = instance_cost(find_tracefs());
  auto& free = context.free.for_kernel;
  if (cost.at_first > free / 2) {
    throw SetupError{"watching for triggers takes an ftrace instance of " + size_text(cost.at_first) +
                         ", more than half of the " + size_text(free) + " that the kernel has free",
                     "free some memory, or trigger by a marker (ftrace:print), 'sonde snapshot' or SIGUSR1"};
  }
  instance_memory_ = cost.kept;
  free = less_by(free, 2 * cost.kept);  // The events can do without an instance, and we cannot.
}

void Triggers::open() {
  const auto& ftrace = dynamic_cast<const FtraceSource&>(*context_.sources.front());
  const FtracePlan& plan = ftrace.plan();
  auto events = joined_events(triggers_, plan.top);
  for (const auto& event : events) causes_[trigger_id(plan.top, event)] = cause_of(event);
  if (const auto marker = std::ranges::find_if(events, &ChosenEvent::top_level); marker != events.end()) {
    marker_buffer_ = static_cast<std::uint16_t>(plan.buffers.size() - 1);
    markers_recorded_ = markers_recorded_ || !plan.buffers.back().markers_only();
    watch_markers(plan.lease(), marker->filter);
    events.erase(marker);
  }
  if (!events.empty()) watch_events(ftrace, events);
}

void Triggers::watch_markers(const TracingLease& lease, const std::string& filter) {
  print_id_ = trigger_id(lease.top(), {"ftrace", "print", ""});
  stack_id_ = trigger_id(lease.top(), {"ftrace", "kernel_stack", ""});
  marker_trigger_ = lease.add_marker_trigger(filter);
}

void Triggers::watch_events(const FtraceSource& ftrace, const std::vector<ChosenEvent>& events) {
  instance_ = ftrace.plan().lease().create_instance("-triggers");
  if (!instance_) {
    throw SetupError{"this kernel has no ftrace instance in which to watch for triggers (Linux 4.4 has)",
                     "leave --trigger out, and use 'sonde snapshot' or SIGUSR1"};
  }
  const TraceFolder& folder = *instance_;
  folder.write("tracing_on", "0");
  folder.write("buffer_size_kb", std::to_string(trigger_ring_size / 1024));
  folder.write("trace_clock", ftrace.plan().clock);
  folder.write("options/overwrite", "1");  // Only then does a page tell how many came before it.
  folder.try_write("options/stacktrace", "0");
  folder.try_write("options/userstacktrace", "0");
  folder.try_write("options/disable_on_free", "1");
  // Without its filter an event would fire every time, so what a recording passes over is a failure here.
  const Notify refuse = [](const std::string& text) {
    throw SetupError{text.substr(0, text.rfind("; recorded")), "give each event a --trigger of its own"};
  };
  set_filters(folder, events, refuse);
  // Writing a snapshot must not cause the next.
  for (const auto& event : events) leave_out_threads({folder}, event, context_.own_threads);
  enable_events(folder, events, refuse);
  dead_mans_switch_ = File::try_open(folder.path("free_buffer"), O_WRONLY);
  rings_ = open_page_rings(folder, trigger_buffer, ftrace.layout());
  context_.drain(*this);
  folder.write("tracing_on", "1");
}

// The rings are read one after another, so which trigger came first is known only when all have been.
void Triggers::note(std::uint64_t time_ns, const std::function<std::string()>& cause) {
  const bool early = time_ns < start_ns_;
  if (first_ || early) ++others_;
  if (!early && (!first_ || time_ns < first_->first)) first_ = {time_ns, cause()};
}

std::uint64_t Triggers::end_round(std::uint64_t time_ns) {
  if (const auto first = std::exchange(first_, {})) handlers_.on_fired(first->first, first->second);
  if (others_ != 0) handlers_.on_skipped(std::exchange(others_, 0));
  return time_ns;
}

bool Triggers::withholds(const wire::Stream& stream, ByteView bytes) {
  const auto [kind, index, cpu] = stream;
  if (kind != StreamKind::events || (index != trigger_buffer && index != marker_buffer_)) return false;
  while (const auto page = parse_trace_page(bytes, context_.description.abi())) {
    bytes = bytes.subspan(page->used_size);
    for (PageEvents events{*page, std::endian::native}; events.next();) {
      if (index != trigger_buffer) {
        inspect_marker(last_markers_[cpu], events.time_ns(), events.payload());
      } else if (const auto cause = causes_.find(Cursor{events.payload(), std::endian::native}.u16());
                 cause != causes_.end()) {
        note(events.time_ns(), [&] { return cause->second; });
      }
    }
  }
  return index == trigger_buffer || !markers_recorded_;
}

void Triggers::inspect_marker(LastMarker& last, std::uint64_t time_ns, ByteView payload) {
  Cursor in{payload, std::endian::native};
  const auto id = in.u16();
  in.u16();
  const auto tid = in.i32();
  const bool follows_marker = std::exchange(last.is_last_event, id == print_id_);
  if (id == print_id_) {
    in.word(context_.description.abi().word_size);
    last.tid = tid;
    last.text = text_before_nul(in.rest()).substr(0, longest_cause);
  }
  // With --event-stacks, the other events of this buffer have stack entries too.
  if (id != stack_id_ || (context_.request.event_stacks && !follows_marker)) return;
  note(time_ns, [&] {
    // A thread may lose its CPU between the two entries.
    return causes_[print_id_] + (last.tid == tid ? ": " + std::string{trim(last.text)} : "");
  });
}

bool Triggers::withholds(const wire::Loss& loss) {
  if (loss.stream.kind != StreamKind::events) return false;
  if (loss.stream.index == marker_buffer_ && !markers_recorded_)
    context_.notify("warning: markers came too fast to be read, so a trigger among them may have been missed");
  if (loss.stream.index != trigger_buffer) return loss.stream.index == marker_buffer_ && !markers_recorded_;
  others_ += loss.count.value_or(0);
  return true;
}

}  // namespace

wire::Request widened_for(const std::vector<wire::EventChoice>& triggers, wire::Request request) {
  if (std::ranges::any_of(triggers, is_marker)) request.events.push_back({"ftrace:print", ""});
  return request;
}

SourceType trigger_source(std::vector<wire::EventChoice> triggers, const wire::Request& request,
                          TriggerHandlers handlers) {
  const bool markers_wanted = std::ranges::any_of(request.events, [](const auto& choice) {
    return is_marker(choice) || event_matches(choice.pattern, "ftrace", "bprint") ||
           event_matches(choice.pattern, "ftrace", "bputs");
  });
  return {"triggers",
          [triggers = std::move(triggers), markers_wanted, handlers = std::move(handlers)](SourceContext& context) {
            return triggers.empty() ? nullptr : std::make_unique<Triggers>(context, triggers, markers_wanted, handlers);
          }};
}

}  // namespace sonde
