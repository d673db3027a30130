#include "daemon/session/instruments.hpp"

#include "daemon/sources/clock.hpp"
#include "daemon/sources/cpu_list.hpp"
#include "daemon/sources/description.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {
namespace {

StackSettings stack_settings_for(const wire::Request& request, std::string_view arch) {
  constexpr std::size_t default_stack_size = 8192;
  if (!request.stacks && !request.off_cpu) return {};
  return {user_registers_of(arch), request.stack_size != 0 ? (request.stack_size + 7) / 8 * 8 : default_stack_size,
          request.whole_stacks ? nullptr : std::make_shared<CodeMaps>()};
}

}  // namespace

Instruments::Instruments(const wire::Request& request, std::uint64_t memory, Notify notify, std::function<void()> wake)
    : request_{request},
      notify_{std::move(notify)},
      lease_{notify_},
      perf_{probe_perf_features(try_perf_event)},
      plan_{lease_, request, perf_.clock_choice, notify_},
      description_{describe()},
      cpus_{cpus_that_are("present").size()},
      stacks_{stack_settings_for(request, description_.arch)},
      budget_{memory, needs()},
      drain_{budget_.blocks, budget_.block_size, std::move(wake)} {
  check_pid_namespace();
  if (plan_.clock_follower) {
    perf_.clock_choice = false;  // Perhaps only ftrace lacks it.
    drain_.add(*plan_.clock_follower);
  }
  for (const auto& buffer : plan_.buffers)
    description_.buffers.emplace_back(buffer.top_level() ? "" : TracingLease::own_name);
  if (request.sample_hz != 0 || request.off_cpu) open_sampling();
  if (!request.recording_id.empty()) description_.recording_id = request.recording_id;
  description_.keeps_files = request.fetch;
  description_.task_sample_type = task_sample_type;
  try {
    tasks_ =
        open_task_records(budget_.task_ring, wanted_maps() == ProcScan::Maps::all, perf_, notify_, stacks_.code_maps);
  } catch (const PerfError& error) {
    if (!samplers_.empty()) throw;
    notify_(std::string{"processes that start during the recording will lack names and maps: "} + error.what());
    return;
  }
  tasks_->switch_on();
  drain_.add(*tasks_);
  if (stacks_.code_maps) drain_.add(*stacks_.code_maps);
}

wire::Description Instruments::describe() {
  auto header_page = plan_.header_page();
  layout_ = checked_page_layout(header_page);
  return describe_device(std::move(header_page), layout_, plan_.clock);
}

Budget::Needs Instruments::needs() const {
  const std::size_t counters = request_.sample_hz == 0 ? 0 : std::max<std::size_t>(request_.counters.size(), 1);
  return {.cpus = cpus_,
          .trace_buffers = plan_.buffers.size(),
          .plain_counters = request_.stacks ? 0 : counters,
          .page_size = description_.page_size,
          .ring_size = request_.buffer_size,
          .stack_counters = (request_.stacks ? counters : 0) + (request_.off_cpu ? 1U : 0U),
          .stacks = stacks_,
          .resumes = request_.off_cpu,
          .for_a_link = !request_.recording_id.empty()};
}

void Instruments::open_sampling() {
  std::optional<SwitchTracepoint> tracepoint;
  if (request_.off_cpu) tracepoint = find_switch_tracepoint(lease_.top());
  auto samplers = open_samplers({.features = perf_,
                                 .frequency_hz = request_.sample_hz,
                                 .counters = request_.counters,
                                 .with_stacks = request_.stacks,
                                 .switch_tracepoint = tracepoint,
                                 .pids = request_.pids,
                                 .stacks = stacks_,
                                 .stack_slots = budget_.stack_slots,
                                 .sample_ring = budget_.sample_ring,
                                 .stack_ring = budget_.stack_ring,
                                 .resume_ring = budget_.task_ring},
                                notify_);
  samplers_ = std::move(samplers.sources);
  description_.counters = std::move(samplers.counters);
  description_.periods = std::move(samplers.periods);
  description_.lacks_cycle_counter = samplers.lacks_cycle_counter;
  description_.register_mask = stacks_.registers.mask;
  description_.stack_size = static_cast<std::uint32_t>(stacks_.stack_size);
  description_.masks_stacks = stacks_.code_maps != nullptr;
}

void Instruments::check_pid_namespace() const {
  if (!in_pid_namespace()) return;
  if (!plan_.buffers.empty() && !request_.pids.empty()) {
    throw SetupError{"sonded runs in a pid namespace, whose pids ftrace does not know, so it cannot follow a process",
                     "run sonded outside the container, or record only samples"};
  }
  notify_(
      "warning: sonded runs in a pid namespace: ftrace's pids disagree with those of /proc and of samples, so events "
      "may bear wrong names, and processes outside count as idle; run sonded outside the container");
}

std::uint64_t Instruments::switch_on() {
  const FtraceSettings settings{layout_, budget_.trace_ring, request_.functions, request_.event_stacks, request_.pids};
  events_ = std::make_unique<FtraceSource>(plan_, settings, notify_);
  const auto start_ns = now_ns();
  events_->switch_on();
  drain_.add(*events_);
  for (const auto& sampler : samplers_) {
    sampler->switch_on();
    drain_.add(*sampler);
  }
  const bool timed = request_.duration_ns != 0 && request_.duration_ns < UINT64_MAX / 2;
  drain_.begin(timed ? now_ns() + request_.duration_ns : UINT64_MAX);
  return start_ns;
}

ProcScan::Maps Instruments::wanted_maps() const {
  return std::ranges::any_of(request_.counters, &wire::CounterChoice::memory) ? ProcScan::Maps::all
                                                                              : ProcScan::Maps::code;
}

std::size_t Instruments::most_streams() const {
  return cpus_ * (plan_.buffers.size() + samplers_.size() + needs().stack_counters + 1);
}

}  // namespace sonde
