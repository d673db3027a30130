#include "daemon/sources/perf/samplers.hpp"

#include <algorithm>
#include <cerrno>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "daemon/sources/cpu_list.hpp"
#include "daemon/sources/perf/pmu_report.hpp"

namespace sonde {
namespace {

// The kernel lowers its limit by itself when samples take long, so a rate that worked an hour ago may not now.
std::uint32_t allowed_rate(std::uint32_t frequency_hz, const Notify& notify) {
  const auto text = read_file("/proc/sys/kernel/perf_event_max_sample_rate").value_or("");
  const auto highest = parse_number<std::uint32_t>(trim(text)).value_or(UINT32_MAX);
  if (frequency_hz <= highest) return frequency_hz;
  notify("sampling is slowed to " + std::to_string(highest) + " Hz by the sysctl kernel.perf_event_max_sample_rate");
  return highest;
}

std::vector<std::uint32_t> silent_cpus_for(const Sampling& sampling, const Notify& notify) {
  const bool is_our_choice = sampling.counters.empty();
  if (is_our_choice ? sampling.frequency_hz == 0 : std::ranges::none_of(sampling.counters, is_on_core_pmu)) return {};
  auto cpus = cpus_with_silent_pmu();
  if (cpus.empty()) return cpus;
  std::vector<std::string> numbers;
  numbers.reserve(cpus.size());
  for (const auto cpu : cpus) numbers.push_back(std::to_string(cpu));
  const auto fault = "the PMU never interrupts on CPU " + short_list(numbers) + " (check its node in the device tree)";
  notify(is_our_choice ? fault + "; cpu-clock is sampled instead"
                       : "warning: " + fault + ", so its counters give no samples there; use --counter cpu-clock");
  return cpus;
}

perf_event_attr dummy_attributes() {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.sample_type = task_sample_type;
  return attributes;
}

// The states differ between kernels, so they are taken from the print format's pairs, such as { 0x10, "X" }. Before
// Linux 4.14 a dead thread has the state "x".
std::vector<std::uint64_t> last_states_in(std::string_view format) {
  std::vector<std::uint64_t> states;
  for (take_until(format, '{'); !format.empty(); take_until(format, '{')) {
    auto pair = take_until(format, '}');
    const auto number = trim(take_until(pair, ','));
    const auto state = number.starts_with("0x") ? parse_number<std::uint64_t>(number.substr(2), 16)
                                                : parse_number<std::uint64_t>(number);
    const auto name = trim(pair);
    if (state && (name == "\"X\"" || name == "\"Z\"" || name == "\"x\"")) states.push_back(*state);
  }
  return states;
}

// Opens the counters of a recording for one list of threads.
class SamplerOpener {
 public:
  SamplerOpener(const Sampling& sampling, std::vector<std::int32_t> threads, std::vector<std::uint32_t> silent_cpus)
      : sampling_{sampling}, threads_{std::move(threads)}, silent_cpus_{std::move(silent_cpus)} {}

  Samplers open() {
    for (const auto& counter : sampling_.counters) add_chosen(counter);
    if (sampling_.frequency_hz != 0 && sampling_.counters.empty()) add_best_counter();
    if (sampling_.switch_tracepoint) add_off_cpu(*sampling_.switch_tracepoint);
    return std::move(samplers_);
  }

 private:
  void add_best_counter() {
    try {
      if (!has_false_pmu() && silent_cpus_.empty())
        return add_plain("cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    } catch (const SetupError&) {
      // Drivers say "no PMU" with many errors. One that has another cause will come again.
    }
    samplers_.lacks_cycle_counter = true;
    add_plain("cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
  }

  void add_chosen(const wire::CounterChoice& counter) {
    auto settings = settings_for(StreamKind::samples, sampling_.sample_ring);
    settings.cpus = counter.cpus;
    if (!silent_cpus_.empty() && is_on_core_pmu(counter)) settings.silent_cpus = silent_cpus_;
    if (counter.joins_group) settings.leader = leader_;
    open_counter(counter, sampling_attributes(counter, sampling_.with_stacks),
                 [&](const perf_event_attr& attributes) { add_rings(counter.name, attributes, settings); });
    if (!counter.joins_group) leader_ = samplers_.rings.back().get();
  }

  // A tracepoint can be filtered, which the counter of context switches cannot: so the kernel makes no copy for the
  // idle task, for a thread's last switch, or for us, whom each copy would help to wake again.
  void add_off_cpu(const SwitchTracepoint& tracepoint) {
    add_resumes();
    std::string filter = "prev_pid != 0";
    for (const auto state : tracepoint.last_states) filter += " && prev_state != " + std::to_string(state);
    for (const auto tid : sampling_.own_threads) {
      filter += " && prev_pid != " + std::to_string(tid);
    }
    add_plain(wire::Counter::off_cpu_name, PERF_TYPE_TRACEPOINT, tracepoint.id, std::move(filter));
  }

  // They have their own rings, so that a count of lost samples is of samples alone.
  void add_resumes() {
    auto attributes = dummy_attributes();
    attributes.context_switch = 1;
    auto settings = settings_for(StreamKind::resumes, sampling_.task_ring);
    settings.make_packer = [](wire::Stream stream) { return std::make_unique<ResumePacker>(stream); };
    try {
      samplers_.rings.push_back(std::make_unique<EventRings>(attributes, std::move(settings)));
    } catch (const PerfError& error) {
      if (error.number != EINVAL) throw;
      throw SetupError{"this kernel cannot tell when a thread runs again (Linux 4.3 can)", "leave --off-cpu out"};
    }
  }

  // One of our own choosing. A tracepoint is sampled each time, and always with its stack.
  void add_plain(std::string_view name, std::uint32_t type, std::uint64_t config, std::string filter = "") {
    wire::CounterChoice counter;
    counter.type = type;
    counter.config = config;
    counter.period = type == PERF_TYPE_TRACEPOINT ? 1 : 0;
    const bool with_stacks = sampling_.with_stacks || type == PERF_TYPE_TRACEPOINT;
    auto settings = settings_for(StreamKind::samples, sampling_.sample_ring);
    settings.filter = std::move(filter);
    try {
      add_rings(name, sampling_attributes(counter, with_stacks), std::move(settings));
    } catch (const PerfError& error) {
      if (!with_stacks || (error.number != EINVAL && error.number != ENOSYS && error.number != E2BIG)) throw;
      throw SetupError{"this kernel refuses to sample with user stacks: " + error_text(error.number),
                       "use one with CONFIG_PERF_EVENTS and CONFIG_HAVE_PERF_USER_STACK_DUMP, or only --sample"};
    }
  }

  perf_event_attr sampling_attributes(const wire::CounterChoice& counter, bool with_stacks) const {
    auto attributes = attributes_of(counter);
    attributes.sample_type =
        sample_sample_type | (counter.memory ? memory_sample_type : 0) | (with_stacks ? stack_sample_type : 0);
    // A software event that is asked for its period takes a sample each time (perf_swevent_event).
    if (counter.period > 1) attributes.sample_type &= ~std::uint64_t{PERF_SAMPLE_PERIOD};
    attributes.freq = counter.period == 0;
    attributes.sample_period = counter.period != 0 ? counter.period : sampling_.frequency_hz;  // Or the frequency.
    // The kernel walks user stacks by frame pointer, which invents frames in programs built without one.
    attributes.exclude_callchain_user = 1;
    return sampling_.features.fitted(attributes);
  }

  void add_rings(std::string_view name, perf_event_attr attributes, EventSettings settings) {
    settings.index = static_cast<std::uint16_t>(samplers_.counters.size());
    if ((attributes.sample_type & stack_sample_type) != 0) ask_for_stacks(attributes, settings);
    samplers_.rings.push_back(std::make_unique<EventRings>(attributes, std::move(settings)));
    samplers_.counters.push_back({std::string{name}, attributes.type, attributes.config, attributes.sample_type,
                                  attributes.freq != 0 ? sampling_.frequency_hz : 0});
    samplers_.periods.push_back(attributes.freq != 0 ? 0 : attributes.sample_period);
  }

  void ask_for_stacks(perf_event_attr& attributes, EventSettings& settings) const {
    const auto& stacks = sampling_.stacks;
    attributes.sample_regs_user = stacks.registers.mask;
    attributes.sample_stack_user = static_cast<std::uint32_t>(stacks.stack_size);
    settings.ring_size = sampling_.stack_ring;
    settings.largest_record = stacks.largest_sample();
    const auto threads = settings.filter.empty() ? StackPacker::Threads::all : StackPacker::Threads::others;
    const std::uint64_t fields = attributes.sample_type;
    settings.make_packer = [stacks, slots = sampling_.stack_slots, threads, fields](wire::Stream stream) {
      return std::make_unique<StackPacker>(stacks, slots, threads, stream, fields);
    };
  }

  EventSettings settings_for(StreamKind kind, std::size_t ring_size) const {
    EventSettings settings;
    settings.features = sampling_.features;
    settings.kind = kind;
    settings.threads = threads_;
    settings.ring_size = ring_size;
    return settings;
  }

  const Sampling& sampling_;
  std::vector<std::int32_t> threads_;
  std::vector<std::uint32_t> silent_cpus_;
  Samplers samplers_;
  const EventRings* leader_ = nullptr;  // Of the latest group.
};

}  // namespace

std::unique_ptr<EventRings> open_task_records(const Sampling& sampling, const Notify& notify) {
  const auto& features = sampling.features;
  const auto& code_maps = sampling.stacks.code_maps;
  auto attributes = dummy_attributes();
  attributes.mmap = 1;  // mmap2 alone produces nothing.
  attributes.mmap2 = 1;
  attributes.mmap_data = std::ranges::any_of(sampling.counters, &wire::CounterChoice::memory);
  attributes.comm = 1;
  attributes.comm_exec = 1;
  attributes.task = 1;
  EventSettings settings;
  settings.features = features;
  settings.kind = StreamKind::tasks;
  settings.ring_size = sampling.task_ring;
  if (code_maps) {
    settings.make_packer = [code_maps](wire::Stream stream) { return std::make_unique<TaskPacker>(code_maps, stream); };
  }
  auto rings = std::make_unique<EventRings>(attributes, std::move(settings));
  if (code_maps) code_maps->follow(*rings);
  if (!features.mmap2) {
    notify(
        "this kernel has no MMAP2 records (Linux 3.16 has); files that are mapped during the recording have no inode, "
        "and a build ID only if their process lasts");
  }
  if (!features.comm_exec) {
    notify("this kernel does not mark an exec (Linux 3.16 does); a process's earlier maps stay listed after one");
  }
  return rings;
}

Footprint Sampling::fit(const Allowance& allowance) {
  constexpr std::uint64_t kib = 1024;
  const auto [memory, share, asked, cpus, page] = allowance;
  // A ring is a power of two pages, and one more for control. Two small pages hold the largest record.
  const auto ring_of = [page = page](std::uint64_t wanted) {
    return static_cast<std::size_t>(std::max({std::bit_floor(wanted), page, 8 * kib}));
  };
  sample_ring = ring_of(asked != 0 ? asked : std::min(share, 512 * kib));
  task_ring = ring_of(std::min(share / task_rings(), 128 * kib));
  Footprint footprint{cpus * (plain_counters() * (sample_ring + page) + task_rings() * (task_ring + page))};
  if (stack_counters() == 0) return footprint;

  // The kernel gives a copy its whole size in the ring, however little of it is used. So there is a choice between
  // depth and the time for which we can be kept from draining. Threads leave CPUs in bursts.
  const std::uint64_t held = switch_tracepoint ? 480 : std::clamp(frequency_hz / 2, 120U, 240U);
  if (stacks.size_is_ours) stacks.stack_size = wire::StackShape::largest_stack;
  const auto room = share + less_by(share, task_rings() * task_ring) / stack_counters();
  const auto wanted =
      asked != 0 ? asked
                 : std::min(room, std::clamp<std::uint64_t>(512 * stacks.largest_sample(), 512 * kib, 8192 * kib));
  if (stacks.size_is_ours && ring_of(wanted) / held < stacks.largest_sample()) {
    const auto size = less_by(ring_of(wanted) / held, stacks.largest_sample() - stacks.stack_size);
    stacks.stack_size = std::max(static_cast<std::size_t>(size / kib * kib), StackSettings::least_own_size);
  }
  const std::uint64_t sample = stacks.largest_sample();
  stack_ring = ring_of(std::max(wanted, std::bit_ceil(3 * sample)));
  stack_slots = static_cast<std::size_t>(
      std::clamp<std::uint64_t>(share / 4 / stacks.slot_memory(), 2, wire::StackShape::most_slots));
  const auto packer = stack_slots * stacks.slot_memory() + stacks.block_size() + sample;
  footprint.rings += cpus * stack_counters() * (stack_ring + page);
  footprint.own = cpus * stack_counters() * packer + stacks.masking_memory();
  footprint.block_size = stacks.block_size();
  return footprint;
}

std::size_t Sampling::events_a_thread() const {
  return (sampled_counters() + (switch_tracepoint ? 2 : 0)) * cpus_that_are("present").size();
}

Samplers open_samplers(Sampling sampling, const Notify& notify) {
  sampling.frequency_hz = allowed_rate(sampling.frequency_hz, notify);
  check_groups(sampling.counters);
  if (!sampling.features.kernel_only_chains) {
    notify("this kernel cannot keep guessed user frames out of call chains (Linux 3.7 can); samples have none");
  }
  const auto silent_cpus = silent_cpus_for(sampling, notify);
  if (sampling.pids.empty()) return SamplerOpener{sampling, {}, silent_cpus}.open();
  Samplers samplers;
  attach_to_family(sampling.pids, sampling.events_a_thread(), notify, [&](const std::vector<std::int32_t>& threads) {
    samplers = {};
    samplers = SamplerOpener{sampling, threads, silent_cpus}.open();
  });
  return samplers;
}

SwitchTracepoint find_switch_tracepoint(const TraceFolder& top) {
  const auto id = parse_number<std::uint64_t>(trim(top.try_read("events/sched/sched_switch/id").value_or("")));
  if (!id) throw SetupError{"this kernel has no sched:sched_switch event for perf", "leave --off-cpu out"};
  return {*id, last_states_in(top.read("events/sched/sched_switch/format"))};
}

}  // namespace sonde
