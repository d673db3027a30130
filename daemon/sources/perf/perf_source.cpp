// perf_event: the task records of every recording, and the samples that it asks for.
#include <algorithm>

#include "daemon/sources/cpu_list.hpp"
#include "daemon/sources/description.hpp"
#include "daemon/sources/perf/pmu_report.hpp"
#include "daemon/sources/perf/samplers.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {
namespace {

StackSettings stack_settings_for(const wire::Request& request) {
  constexpr std::size_t default_stack_size = 8192;
  if (!request.stacks && !request.off_cpu) return {};
  return {user_registers_of(kernel_arch()),
          request.stack_size != 0 ? (request.stack_size + 7) / 8 * 8 : default_stack_size,
          request.whole_stacks ? nullptr : std::make_shared<CodeMaps>()};
}

class PerfSource final : public Source {
 public:
  explicit PerfSource(SourceContext& context) : context_{context} {
    const auto& request = context.request;
    sampling_.frequency_hz = request.sample_hz;
    sampling_.counters = request.counters;
    sampling_.with_stacks = request.stacks;
    if (request.off_cpu) sampling_.switch_tracepoint = find_switch_tracepoint(find_tracefs());
    sampling_.pids = request.pids;
    sampling_.stacks = stack_settings_for(request);
  }

  Needs needs() override {
    const auto cpus = cpus_that_are("present").size();
    const bool follows = samples() && !sampling_.pids.empty();
    const std::uint64_t threads = follows ? family_threads(sampling_.pids).size() : 1;
    return {.stream_types = {type_of(StreamKind::tasks), type_of(StreamKind::samples), type_of(StreamKind::stacks),
                             type_of(StreamKind::resumes)},
            .streams = cpus * (plain_counters() + 2 * stack_counters() + task_rings()),
            .rings = plain_counters() + stack_counters() + 1,
            .kernel_memory = (threads * sampling_.events_a_thread() + cpus) * perf_event_memory};
  }

  Footprint fit(const Allowance& allowance) override {
    constexpr std::uint64_t kib = 1024;
    const auto [memory, share, asked, cpus, page] = allowance;
    // A ring is a power of two pages, and one more for control. Two small pages hold the largest record.
    const auto ring_of = [page = page](std::uint64_t wanted) {
      return static_cast<std::size_t>(std::max({std::bit_floor(wanted), page, 8 * kib}));
    };
    sampling_.sample_ring = ring_of(asked != 0 ? asked : std::min(share, 512 * kib));
    sampling_.task_ring = ring_of(std::min(share / task_rings(), 128 * kib));
    Footprint footprint{
        cpus * (plain_counters() * (sampling_.sample_ring + page) + task_rings() * (sampling_.task_ring + page))};
    if (stack_counters() == 0) return footprint;

    // The kernel gives a copy its whole size in the ring, however little of it is used.
    const auto& stacks = sampling_.stacks;
    const std::uint64_t sample = stacks.largest_sample();
    const auto wanted = asked != 0 ? asked : std::min(share, std::clamp(512 * sample, 512 * kib, 8192 * kib));
    sampling_.stack_ring = ring_of(std::max(wanted, std::bit_ceil(3 * sample)));
    sampling_.stack_slots = static_cast<std::size_t>(
        std::clamp<std::uint64_t>(share / 4 / stacks.slot_memory(), 2, wire::StackShape::most_slots));
    const auto packer = sampling_.stack_slots * stacks.slot_memory() + stacks.block_size() + sample;
    footprint.rings += cpus * stack_counters() * (sampling_.stack_ring + page);
    footprint.own = cpus * stack_counters() * packer + stacks.masking_memory();
    footprint.block_size = stacks.block_size();
    return footprint;
  }

  void try_out() override {
    if (!samples()) return;
    auto trial = sampling_;
    trial.features = probe_perf_features(try_perf_event);
    trial.sample_ring = trial.stack_ring = trial.task_ring = context_.description.page_size;  // They stay off.
    open_samplers(std::move(trial), [](const std::string&) {});
  }

  void open() override {
    auto& description = context_.description;
    sampling_.features = probe_perf_features(try_perf_event);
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
  std::size_t plain_counters() const { return sampling_.with_stacks ? 0 : sampling_.sampled_counters(); }
  std::size_t stack_counters() const { return sampling_.sampled_counters() - plain_counters() + task_rings() - 1; }
  // Off-CPU samples bring one of switch records.
  std::size_t task_rings() const { return sampling_.switch_tracepoint ? 2 : 1; }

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
