#include "daemon/flight/triggers.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "common/abi/cursor.hpp"
#include "common/abi/trace_page.hpp"
#include "common/base/text.hpp"
#include "common/base/typed_names.hpp"
#include "common/options/values.hpp"
#include "daemon/sources/cpu_list.hpp"
#include "daemon/sources/task_list.hpp"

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

class TriggerInstance final : public Source {
 public:
  TriggerInstance(const TraceFolder& folder, const PageLayout& layout)
      : dead_mans_switch_{File::try_open(folder.path("free_buffer"), O_WRONLY)} {
    for (const auto cpu : cpus_that_are("present")) {
      rings_.emplace_back(TraceFolder{folder.path("per_cpu/cpu" + std::to_string(cpu))},
                          wire::Stream{StreamKind::events, trigger_buffer, cpu}, layout);
    }
  }

  // A cause keeps its time, so it can wait for the next round. A storm then costs one small ring a round.
  void add_waits(std::vector<int>&) const override {}
  void drain(Sink& sink, std::uint64_t until_ns) override {
    for (auto& ring : rings_) ring.drain(sink, until_ns);
  }
  void switch_off() override {}
  void settle(Sink&) override {}

 private:
  File dead_mans_switch_;
  std::vector<PageRing> rings_;
};

}  // namespace

wire::Request Triggers::widened(wire::Request request, const std::vector<wire::EventChoice>& triggers) {
  if (std::ranges::any_of(triggers, is_marker)) request.events.push_back({"ftrace:print", ""});
  return request;
}

std::uint64_t Triggers::memory_for(const std::vector<wire::EventChoice>& triggers) {
  if (std::ranges::all_of(triggers, is_marker)) return 0;
  const auto page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  return cpus_that_are("present").size() * (trigger_ring_size + 4 * page);
}

std::uint64_t Triggers::instance_memory_for(const std::vector<wire::EventChoice>& triggers) {
  if (std::ranges::all_of(triggers, is_marker)) return 0;
  const auto cost = instance_cost(find_tracefs());
  const auto free = read_free_memory().for_kernel;
  if (cost.at_first <= free / 2) return cost.kept;
  throw SetupError{"watching for triggers takes an ftrace instance of " + size_text(cost.at_first) +
                       ", more than half of the " + size_text(free) + " that the kernel has free",
                   "free some memory, or trigger by a marker (ftrace:print), 'sonde snapshot' or SIGUSR1"};
}

Triggers::Triggers(const std::vector<wire::EventChoice>& triggers, const wire::Request& request,
                   Instruments& instruments, Handlers handlers)
    : handlers_{std::move(handlers)}, abi_{instruments.description().abi()}, event_stacks_{request.event_stacks} {
  if (triggers.empty()) return;
  const TraceFolder& top = instruments.lease().top();
  auto events = joined_events(triggers, top);
  for (const auto& event : events) causes_[trigger_id(top, event)] = cause_of(event);
  if (const auto marker = std::ranges::find_if(events, &ChosenEvent::top_level); marker != events.end()) {
    const auto& buffers = instruments.plan().buffers;
    marker_buffer_ = static_cast<std::uint16_t>(buffers.size() - 1);
    markers_recorded_ = !buffers.back().markers_only() || std::ranges::any_of(request.events, [](const auto& choice) {
      return is_marker(choice) || event_matches(choice.pattern, "ftrace", "bprint") ||
             event_matches(choice.pattern, "ftrace", "bputs");
    });
    watch_markers(instruments.lease(), marker->filter);
    events.erase(marker);
  }
  if (!events.empty()) watch_events(instruments, events);
}

void Triggers::watch_markers(const TracingLease& lease, const std::string& filter) {
  print_id_ = trigger_id(lease.top(), {"ftrace", "print", ""});
  stack_id_ = trigger_id(lease.top(), {"ftrace", "kernel_stack", ""});
  lease.add_marker_trigger(filter);
}

void Triggers::watch_events(Instruments& instruments, const std::vector<ChosenEvent>& events) {
  const auto instance = instruments.lease().create_instance(TracingLease::triggers_name);
  if (!instance) {
    throw SetupError{"this kernel has no ftrace instance in which to watch for triggers (Linux 4.4 has)",
                     "leave --trigger out, and use 'sonde snapshot' or SIGUSR1"};
  }
  const TraceFolder& folder = *instance;
  folder.write("tracing_on", "0");
  folder.write("buffer_size_kb", std::to_string(trigger_ring_size / 1024));
  folder.write("trace_clock", instruments.plan().clock);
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
  for (const auto& event : events) leave_out_threads({folder}, event, own_threads());
  enable_events(folder, events, refuse);
  instruments.add_source(std::make_unique<TriggerInstance>(folder, instruments.layout()));
  folder.write("tracing_on", "1");
}

// The rings are read one after another, so which trigger came first is known only when all have been.
void Triggers::note(std::uint64_t time_ns, const std::function<std::string()>& cause) {
  const bool early = time_ns < start_ns_;
  if (first_ || early) ++others_;
  if (!early && (!first_ || time_ns < first_->first)) first_ = {time_ns, cause()};
}

void Triggers::end_round() {
  if (const auto first = std::exchange(first_, {})) handlers_.on_fired(first->first, first->second);
  if (others_ != 0) handlers_.on_skipped(std::exchange(others_, 0));
}

bool Triggers::inspect(const RawBlock& block) {
  const auto [kind, index, cpu] = block.stream;
  if (kind != StreamKind::events || (index != trigger_buffer && index != marker_buffer_)) return false;
  for (auto bytes = block.bytes(); const auto page = parse_trace_page(bytes, abi_);) {
    bytes = bytes.subspan(page->used_size);
    for (PageEvents events{*page, abi_.byte_order}; events.next();) {
      if (index != trigger_buffer) {
        inspect_marker(last_markers_[cpu], events.time_ns(), events.payload());
      } else if (const auto cause = causes_.find(Cursor{events.payload(), abi_.byte_order}.u16());
                 cause != causes_.end()) {
        note(events.time_ns(), [&] { return cause->second; });
      }
    }
  }
  return index == trigger_buffer || !markers_recorded_;
}

void Triggers::inspect_marker(LastMarker& last, std::uint64_t time_ns, ByteView payload) {
  Cursor in{payload, abi_.byte_order};
  const auto id = in.u16();
  in.u16();
  const auto tid = in.i32();
  const bool follows_marker = std::exchange(last.is_last_event, id == print_id_);
  if (id == print_id_) {
    in.word(abi_.word_size);
    last.tid = tid;
    last.text = text_before_nul(in.rest()).substr(0, longest_cause);
  }
  // With --event-stacks, the other events of this buffer have stack entries too.
  if (id != stack_id_ || (event_stacks_ && !follows_marker)) return;
  note(time_ns, [&] {
    // A thread may lose its CPU between the two entries.
    return causes_[print_id_] + (last.tid == tid ? ": " + std::string{trim(last.text)} : "");
  });
}

bool Triggers::inspect(const wire::Loss& loss) {
  if (loss.stream.kind != StreamKind::events) return false;
  if (loss.stream.index != trigger_buffer) return loss.stream.index == marker_buffer_ && !markers_recorded_;
  others_ += loss.count.value_or(0);
  return true;
}

}  // namespace sonde
