#include "daemon/capture/instruments.hpp"

#include <unistd.h>

#include "common/options/values.hpp"
#include "daemon/capture/request_limits.hpp"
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

// The lock on tracefs allows one set at a time.
const Instruments* running = nullptr;

Sampling sampling_for(const wire::Request& request, const StackSettings& stacks, const TraceFolder& top,
                      const PerfFeatures& features) {
  return {.features = features,
          .frequency_hz = request.sample_hz,
          .counters = request.counters,
          .with_stacks = request.stacks,
          .switch_tracepoint = request.off_cpu ? std::optional{find_switch_tracepoint(top)} : std::nullopt,
          .pids = request.pids,
          .stacks = stacks};
}

Budget::Needs needs_of(const wire::Request& request, const FtraceNeeds& ftrace, std::uint64_t reserved) {
  const std::size_t counters = request.sample_hz == 0 ? 0 : std::max<std::size_t>(request.counters.size(), 1);
  const auto cpus = cpus_that_are("present").size();
  const std::uint64_t threads = request.pids.empty() ? 1 : family_threads(request.pids).size();
  const auto perf_events = cpus * (threads * (counters + (request.off_cpu ? 2 : 0)) + 1);
  return {.cpus = cpus,
          .trace_buffers = ftrace.buffers,
          .plain_counters = request.stacks ? 0 : counters,
          .page_size = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)),
          .ring_size = request.buffer_size,
          .stack_counters = (request.stacks ? counters : 0) + (request.off_cpu ? 1U : 0U),
          .stacks = stack_settings_for(request, kernel_arch()),
          .resumes = request.off_cpu,
          .for_a_link = !request.recording_id.empty(),
          .other_kernel_memory = ftrace.instance_memory + reserved + perf_events * perf_event_memory};
}

std::size_t streams_of(const Budget::Needs& needs) {
  return needs.cpus * (needs.trace_buffers + needs.plain_counters + 2 * needs.stack_counters + (needs.resumes ? 2 : 1));
}

void check_pid_namespace(const wire::Request& request, std::size_t trace_buffers, const Notify& notify) {
  if (!in_pid_namespace()) return;
  if (trace_buffers != 0 && !request.pids.empty()) {
    throw SetupError{"sonded runs in a pid namespace, whose pids ftrace does not know, so it cannot follow a process",
                     "run sonded outside the container, or record only samples"};
  }
  notify(
      "warning: sonded runs in a pid namespace: ftrace's pids disagree with those of /proc and of samples, so events "
      "may bear wrong names, and processes outside count as idle; run sonded outside the container");
}

// Before the first thing that takes memory. A recorded command has been forked by now.
const wire::Request& yielding(const wire::Request& request) {
  offer_to_oom_killer();
  return request;
}

}  // namespace

FreeMemory Instruments::dry_run(const wire::Request& request, std::uint64_t memory) {
  const Notify quiet = [](const std::string&) {};
  check_request(request);
  std::optional<TracingLease> lease;
  if (running == nullptr) lease.emplace(quiet);
  const TraceFolder& top = lease ? lease->top() : running->lease_.top();
  auto free = read_free_memory();
  if (running != nullptr) {
    // Only the rings: the rest is an estimate from above.
    const auto rings = running->budget_.kernel_memory - running->needs_.other_kernel_memory;
    free = {free.total + rings, free.for_kernel + rings};
  }
  const auto ftrace = check_ftrace(top, request, free, running != nullptr ? &running->plan_ : nullptr);
  const auto needs = needs_of(request, ftrace, 0);
  [[maybe_unused]] const Budget budget{memory, needs, free};
  room_within(request.max_size, streams_of(needs));
  check_pid_namespace(request, ftrace.buffers, quiet);
  if (request.sample_hz != 0 || request.off_cpu) {
    auto sampling = sampling_for(request, needs.stacks, top, probe_perf_features(try_perf_event));
    sampling.sample_ring = sampling.stack_ring = sampling.resume_ring = needs.page_size;  // They stay off.
    open_samplers(std::move(sampling), quiet);
  }
  return free;
}

Instruments::Instruments(const wire::Request& request, std::uint64_t memory, const FreeMemory& free,
                         std::uint64_t reserved, Notify notify, std::function<void()> wake)
    : request_{yielding(request)},
      notify_{std::move(notify)},
      lease_{notify_},
      perf_{probe_perf_features(try_perf_event)},
      plan_{lease_, request, {free.total, less_by(free.for_kernel, 2 * reserved)}, perf_.clock_choice, notify_},
      description_{describe()},
      needs_{needs_of(request, {plan_.buffers.size(), plan_.instance_memory}, reserved)},
      budget_{memory, needs_, free},
      memory_watch_{free, budget_.all_memory},
      drain_{budget_.blocks, budget_.block_size, budget_.least_batch, std::move(wake)} {
  check_pid_namespace(request, plan_.buffers.size(), notify_);
  if (budget_.is_shrunk) {
    notify_("the device has " + size_text(free.total) + " free, " + size_text(free.for_kernel) +
            " of it for the kernel, so the recording keeps to " + size_text(budget_.all_memory) + " and " +
            size_text(budget_.kernel_memory));
  }
  description_.shows_recorder = true;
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
  open_tasks();
  running = this;
}

Instruments::~Instruments() { running = nullptr; }

void Instruments::open_tasks() {
  try {
    tasks_ = open_task_records(budget_.task_ring, wanted_maps() == ProcScan::Maps::all, perf_, notify_,
                               needs_.stacks.code_maps);
  } catch (const PerfError& error) {
    if (!samplers_.empty()) throw;
    notify_(std::string{"processes that start during the recording will lack names and maps: "} + error.what());
    return;
  }
  tasks_->switch_on();
  drain_.add(*tasks_);
  if (needs_.stacks.code_maps) drain_.add(*needs_.stacks.code_maps);
}

wire::Description Instruments::describe() {
  auto header_page = plan_.header_page();
  layout_ = checked_page_layout(header_page);
  return describe_device(std::move(header_page), layout_, plan_.clock);
}

void Instruments::open_sampling() {
  auto sampling = sampling_for(request_, needs_.stacks, lease_.top(), perf_);
  sampling.stack_slots = budget_.stack_slots;
  sampling.sample_ring = budget_.sample_ring;
  sampling.stack_ring = budget_.stack_ring;
  sampling.resume_ring = budget_.task_ring;
  auto samplers = open_samplers(std::move(sampling), notify_);
  samplers_ = std::move(samplers.sources);
  description_.counters = std::move(samplers.counters);
  description_.periods = std::move(samplers.periods);
  description_.lacks_cycle_counter = samplers.lacks_cycle_counter;
  description_.register_mask = needs_.stacks.registers.mask;
  description_.stack_size = static_cast<std::uint32_t>(needs_.stacks.stack_size);
  description_.masks_stacks = needs_.stacks.code_maps != nullptr;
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

std::size_t Instruments::most_streams() const { return streams_of(needs_); }

}  // namespace sonde
