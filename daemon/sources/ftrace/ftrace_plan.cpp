#include "daemon/sources/ftrace/ftrace_plan.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/options/values.hpp"
#include "daemon/sources/ftrace/kprobes.hpp"
#include "daemon/sources/same_file.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {
namespace {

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
      const auto pipe = path.rfind("/trace_pipe");
      if (pipe == std::string_view::npos) continue;
      // It may have tracefs at another path than we do.
      const auto within_top = path.substr(std::min(pipe, path.rfind("/per_cpu/")) + 1);
      if (is_same_file(files + number, top.path(within_top))) return pid;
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
std::string foreign_use_of(const TraceFolder& top, bool is_only_place) {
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
InstanceCost instance_cost(const TraceFolder& top, std::optional<std::size_t> events) {
  constexpr std::uint64_t first_ring_size = 1408 * 1024 * 9 / 8;  // TRACE_BUF_SIZE_DEFAULT, and its bookkeeping.
  const auto layout = parse_header_page(top.try_read("events/header_page").value_or(""));
  const auto word_size = static_cast<std::uint64_t>(layout ? layout->word_size : WordSize::bits64);
  const std::uint64_t cpus = list_folder(top.path("per_cpu")).size();
  if (!events) events = std::ranges::count(top.read("available_events"), '\n');
  const auto kept = (*events + 64 + 2 * cpus) * 1100 * word_size;
  return {kept, kept + cpus * first_ring_size};
}

FtracePlan::FtracePlan(std::shared_ptr<TracingLease> lease, const wire::Request& request, const FreeMemory& free,
                       bool perf_takes_clock, const Notify& notify)
    : lease_{std::move(lease)},
      top{lease_->top()},
      clock{choose_trace_clock(top.read("trace_clock"), perf_takes_clock)} {
  add_events(request, free, notify);
  check_tracer(top, request);
  if (clock != monotonic_trace_clock || !events.empty() || !request.tracer.empty()) place(request, free, notify);
  if (!buffers.empty() && !request.pids.empty() && in_pid_namespace()) {
    throw SetupError{"sonded runs in a pid namespace, whose pids ftrace does not know, so it cannot follow a process",
                     "run sonded outside the container, or record only samples"};
  }
}

void FtracePlan::add_events(const wire::Request& request, const FreeMemory& free, const Notify& notify) {
  const auto own_prefix = std::string{TracingLease::own_name} + ':';
  auto choices = request.events;
  std::map<std::string, std::vector<std::string>> probes;
  for (const auto& spec : request.kprobes) {
    const auto probe = define_kprobe(spec, TracingLease::own_name);
    probes[probe.event].push_back(probe.line);
    choices.push_back({own_prefix + probe.event, ""});
  }
  if (choices.empty() && request.optional_events.empty()) return;
  // The count only tells what an instance takes, and costs a lookup for each system. Where memory is plentiful, a bound
  // that few kernels reach will do.
  constexpr std::size_t many_events = 4096;
  const bool counts_all = free.for_kernel < 512 << 20;
  auto candidates = event_candidates(top, request, counts_all);
  auto& offered = candidates.names;
  offered_events_ = counts_all ? candidates.offered : std::max(candidates.offered, many_events);
  std::erase_if(offered, [&](const std::string& name) { return name.starts_with(own_prefix); });  // Others' probes.
  for (const auto& [name, lines] : probes) offered.push_back(own_prefix + name);
  std::ranges::move(available_choices(request.optional_events, offered, notify), std::back_inserter(choices));
  events = choose_events(choices, offered);
  for (auto& event : events) {
    if (event.system == TracingLease::own_name) add_kprobe_event(event, probes.at(event.name));
  }
}

// If its name is taken, it is added under another, only so that it and its filter are checked.
void FtracePlan::add_kprobe_event(ChosenEvent& event, std::vector<std::string> lines) {
  claims.push_back({"a different kprobe named " + event.name, join(lines, "\n")});
  if (kprobes_.emplace_back(lease_->add_kprobe_event(event.name, lines))) return;
  constexpr std::string_view suffix = "_trial";
  event.name += suffix;
  for (auto& line : lines) line.insert(line.find(' '), suffix);
  kprobes_.push_back(lease_->add_kprobe_event(event.name, std::move(lines)));
}

// While it is ours, what counts is the tracer that will get it back.
std::string FtracePlan::use_of_top_level(bool is_only_place) const {
  const auto loan = lease_->top_level_loan();
  return loan ? loan->displaced : foreign_use_of(top, is_only_place);
}

// All that can goes to an instance of our own, and the rest to the top level.
void FtracePlan::place(const wire::Request& request, const FreeMemory& free, const Notify& notify) {
  const bool is_monotonic = clock == monotonic_trace_clock;
  TraceBuffer borrowed{top, &lease_->top_settings(), !std::ranges::all_of(events, &ChosenEvent::top_level),
                       request.tracer};
  bool lacks_room = false;
  if (!borrowed.markers_only() || !is_monotonic) {
    // An instance may take a quarter of what is free, or half if the top level is not to be had.
    const auto cost = instance_cost(top, offered_events_);
    lacks_room =
        cost.at_first > free.for_kernel / 4 && (cost.at_first > free.for_kernel / 2 || use_of_top_level(false).empty());
    if (!lacks_room) instance_ = lease_->create_instance();
    if (instance_) {
      instance_memory = cost.kept;
    } else if (lacks_room) {
      why_no_instance_ = "an ftrace instance would take " + size_text(cost.at_first) + " of the " +
                         size_text(free.for_kernel) + " that the kernel has free";
    } else {
      why_no_instance_ = "this kernel has no ftrace instances with settings of their own (Linux 4.4 has)";
    }
  }
  if (instance_) {
    instance_->write("tracing_on", "0");
    set_filters(*instance_, events, notify);
    const TraceBuffer own{*instance_, nullptr, std::exchange(borrowed.has_events, false),
                          runs_tracer(*instance_, request) ? std::exchange(borrowed.tracer, {}) : ""};
    if (!own.markers_only()) buffers.push_back(own);
    if (own.markers_only() && is_monotonic) {
      instance_.reset();
      instance_memory = 0;
    }
  }
  const bool reads_top = !borrowed.markers_only() || std::ranges::any_of(events, &ChosenEvent::top_level);
  if (reads_top) buffers.push_back(borrowed);
  if (!is_monotonic) claims.push_back({"the clock, which this kernel cannot share"});
  // Each would trace the other's reads, and each page would cause several more.
  if (!request.tracer.empty() && request.functions.empty() && request.pids.empty())
    claims.push_back({"a tracer on all functions"});
  borrows_top_level_ = reads_top || !instance_;
  if (!borrows_top_level_) return;

  // Only markers can be read for several recordings, and only if they agree on stacks.
  const bool is_shared = borrowed.markers_only() && is_monotonic;
  claims.push_back({"the top-level ftrace buffer", !is_shared             ? ""
                                                   : request.event_stacks ? "markers with stacks"
                                                                          : "markers"});
  if (is_shared && lease_->top_level_loan() && lease_->top_level_loan()->has_only_markers) return;
  displaced_ = use_of_top_level(!lacks_room);
  if (displaced_.empty() || request.take_over) return;
  throw SetupError{why_no_instance_.empty() ? displaced_ : why_no_instance_ + ", and " + displaced_,
                   "stop it, or pass --take-over to borrow the buffer, which empties it"};
}

// It was made with rings of the kernel's default size, whose pages a larger ring can keep.
void FtracePlan::size_instance(std::size_t ring_size) const {
  if (!instance_) return;
  const bool is_read = !buffers.empty() && !buffers.front().top_level();
  instance_->write("buffer_size_kb", std::to_string(is_read ? std::max<std::size_t>(ring_size / 1024, 1) : 1));
}

void FtracePlan::try_filters() const {
  if (!instance_) check_filters(top, events);
}

void FtracePlan::borrow_top_level(const Notify& notify) {
  if (!borrows_top_level_) return;
  const TraceBuffer borrowed{top, &lease_->top_settings()};
  loan_ = lease_->top_level_loan();
  if (!displaced_.empty()) notify(displaced_ + "; its settings will be put back afterwards");
  if (!loan_) loan_ = lease_->borrow_top_level(displaced_, !buffers.empty() && buffers.back().markers_only());
  if (!instance_) {
    if (!why_no_instance_.empty())
      notify(why_no_instance_ + "; the top-level buffer is borrowed, and its settings will be put back");
    clear_filters(borrowed, events);
    set_filters(top, events, notify);
  }
  if (!buffers.empty() && buffers.back().top_level()) use_plain_pages(borrowed, notify);
}

std::shared_ptr<const void> FtracePlan::hold_kprobes() const {
  return kprobes_.empty() ? nullptr
                          : std::make_shared<std::pair<decltype(lease_), decltype(kprobes_)>>(lease_, kprobes_);
}

TraceBuffer FtracePlan::timekeeper() const {
  return instance_ ? TraceBuffer{*instance_} : TraceBuffer{top, &lease_->top_settings()};
}

}  // namespace sonde
