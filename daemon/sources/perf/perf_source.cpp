// perf_event: the task records of every recording, and the samples that it asks for.
#include "daemon/sources/cpu_list.hpp"
#include "daemon/sources/description.hpp"
#include "daemon/sources/perf/pmu_report.hpp"
#include "daemon/sources/perf/samplers.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {
namespace {

StackSettings stack_settings_for(const wire::Request& request) {
  return {.registers = user_registers_of(kernel_arch()),
          .stack_size = request.stack_size != 0 ? (request.stack_size + 7) / 8 * 8 : StackSettings::least_own_size,
          .code_maps = request.whole_stacks ? nullptr : std::make_shared<CodeMaps>(),
          .size_is_ours = request.stack_size == 0};
}

// The errno with which the kernel refuses a timer's samples, or 0.
int try_samples(std::uint64_t registers) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.disabled = 1;
  attributes.sample_period = 10'000'000;
  attributes.sample_type = registers != 0 ? stack_sample_type : 0;
  attributes.sample_regs_user = registers;
  attributes.sample_stack_user = registers != 0 ? StackSettings::least_own_size : 0;
  return try_perf_event(attributes);
}

bool can_copy_stacks() {
  try {
    return try_samples(user_registers_of(kernel_arch()).mask) == 0;
  } catch (const SetupError&) {
    return false;  // We do not know this machine's registers.
  }
}

// What a preset has asked for, and the kernel cannot do.
void leave_out_what_lacks(wire::Request& request, const Notify& notify) {
  if (!request.optional_stacks || can_copy_stacks()) return;
  request.stacks = false;
  const int error = try_samples(0);
  if (error == 0) return notify("this kernel cannot copy stacks, so samples have no callers in user space");
  if (!request.optional_samples) return;
  request.sample_hz = 0;
  notify(std::string{"there are no samples: "} + PerfError{error}.what());
}

class PerfSource final : public Source {
 public:
  explicit PerfSource(SourceContext& context) : context_{context} {
    auto& request = context.request;
    leave_out_what_lacks(request, context.notify);
    sampling_.frequency_hz = request.sample_hz;
    sampling_.counters = request.counters;
    sampling_.with_stacks = request.stacks;
    if (request.off_cpu) sampling_.switch_tracepoint = find_switch_tracepoint(find_tracefs());
    sampling_.pids = request.pids;
    if (request.stacks || request.off_cpu) sampling_.stacks = stack_settings_for(request);
  }

  Needs needs() override {
    const auto cpus = cpus_that_are("present").size();
    const bool follows = samples() && !sampling_.pids.empty();
    const std::uint64_t threads = follows ? family_threads(sampling_.pids).size() : 1;
    return {.stream_types = {type_of(StreamKind::tasks), type_of(StreamKind::samples), type_of(StreamKind::stacks),
                             type_of(StreamKind::resumes)},
            .streams = cpus * (sampling_.rings() + sampling_.stack_counters() + sampling_.task_rings() - 1),
            .rings = sampling_.rings(),
            .kernel_memory = (threads * sampling_.events_a_thread() + cpus) * perf_event_memory};
  }

  Footprint fit(const Allowance& allowance) override { return sampling_.fit(allowance); }

  void try_out() override {
    if (!samples()) return;
    auto trial = sampling_;
    trial.features = kernel_perf_features();
    trial.sample_ring = trial.stack_ring = trial.task_ring = context_.description.page_size;  // They stay off.
    open_samplers(std::move(trial), [](const std::string&) {});
  }

  void open() override {
    auto& description = context_.description;
    sampling_.features = kernel_perf_features();
    sampling_.features.clock_choice = description.clock == monotonic_trace_clock;  // Perhaps only ftrace lacks it.
    sampling_.own_threads = context_.own_threads;
    for (const auto& pmu : list_pmus()) description.pmus.push_back({pmu.name, pmu.type});
    description.cache_line_size = cache_line_size();
    description.task_sample_type = task_sample_type;
    if (samples()) open_sampling();
    open_tasks();
  }

  void switch_on(std::uint64_t) override {
    for (const auto& sampler : samplers_) {
      sampler->switch_on();
      context_.drain(*sampler);
    }
  }

 private:
  bool samples() const { return sampling_.sampled_counters() != 0 || sampling_.switch_tracepoint; }

  void open_sampling() {
    auto samplers = open_samplers(sampling_, context_.notify);
    samplers_ = std::move(samplers.rings);
    auto& description = context_.description;
    description.counters = std::move(samplers.counters);
    description.periods = std::move(samplers.periods);
    description.lacks_cycle_counter = samplers.lacks_cycle_counter;
    description.register_mask = sampling_.stacks.registers.mask;
    description.stack_size = static_cast<std::uint32_t>(sampling_.stacks.stack_size);
    description.masks_stacks = sampling_.stacks.code_maps != nullptr;
  }

  void open_tasks() {
    try {
      tasks_ = open_task_records(sampling_, context_.notify);
    } catch (const PerfError& error) {
      if (!samplers_.empty()) throw;
      return context_.notify(std::string{"processes that start during the recording will lack names and maps: "} +
                             error.what());
    }
    tasks_->switch_on();
    context_.drain(*tasks_);
    if (sampling_.stacks.code_maps) context_.drain(*sampling_.stacks.code_maps);
  }

  SourceContext& context_;
  Sampling sampling_;
  std::unique_ptr<EventRings> tasks_;
  std::vector<std::unique_ptr<EventRings>> samplers_;
};

}  // namespace

SourceType perf_source() {
  return {"perf", [](SourceContext& context) { return std::make_unique<PerfSource>(context); }};
}

}  // namespace sonde
