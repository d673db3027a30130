#include "daemon/sources/perf_setup.hpp"

#include <algorithm>
#include <cerrno>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "daemon/sources/kept_files.hpp"
#include "daemon/sources/task_list.hpp"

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

perf_event_attr dummy_attributes() {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.sample_type = task_sample_type;
  return attributes;
}

// Opens the counters of a recording for one list of threads.
class SamplerOpener {
 public:
  SamplerOpener(const Sampling& sampling, std::vector<std::int32_t> threads)
      : sampling_{sampling}, threads_{std::move(threads)} {}

  Samplers open() {
    if (sampling_.frequency_hz != 0) add_best_counter();
    if (sampling_.switch_tracepoint) add_off_cpu(*sampling_.switch_tracepoint);
    return std::move(samplers_);
  }

 private:
  void add_best_counter() {
    const auto type = sample_sample_type | (sampling_.with_stacks ? stack_sample_type : 0);
    const wire::Counter cycles{"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, type, sampling_.frequency_hz};
    const wire::Counter timer{"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, type, sampling_.frequency_hz};
    // QEMU's e500 board claims a PMU but lacks its instructions, so opening cycles there crashes the kernel.
    if (read_file("/proc/cpuinfo").value_or("").find(": QEMU e500\n") != std::string::npos) return add_counter(timer);
    try {
      add_counter(cycles);
    } catch (const SetupError&) {
      // Drivers say "no PMU" with many errors. One that has another cause will come again.
      add_counter(timer);
    }
  }

  // A tracepoint can be filtered, which the counter of context switches cannot: so the kernel makes no copy for the
  // idle task, for a thread's last switch (states 16 and 32), or for us, whom each copy would help to wake again.
  void add_off_cpu(std::uint64_t tracepoint) {
    add_resumes();
    std::string filter = "prev_pid != 0 && prev_state != 16 && prev_state != 32";
    for (const auto tid : in_pid_namespace() ? std::vector<std::int32_t>{} : own_threads()) {
      filter += " && prev_pid != " + std::to_string(tid);
    }
    add_counter({std::string{wire::Counter::off_cpu_name}, PERF_TYPE_TRACEPOINT, tracepoint,
                 sample_sample_type | stack_sample_type, 0},
                std::move(filter));
  }

  // They have their own rings, so that a count of lost samples is of samples alone.
  void add_resumes() {
    auto attributes = dummy_attributes();
    attributes.context_switch = 1;
    auto settings = settings_for(LossSource::resumes, sampling_.resume_ring);
    settings.make_packer = [](wire::Stream stream) { return std::make_unique<ResumePacker>(stream); };
    try {
      samplers_.sources.push_back(std::make_unique<PerfSource>(attributes, std::move(settings)));
    } catch (const PerfError& error) {
      if (error.number != EINVAL) throw;
      throw SetupError{"this kernel cannot tell when a thread runs again (Linux 4.3 can)", "leave --off-cpu out"};
    }
  }

  void add_counter(const wire::Counter& counter, std::string filter = "") {
    perf_event_attr attributes{};
    attributes.type = counter.type;
    attributes.config = counter.config;
    attributes.sample_type = counter.sample_type;
    attributes.freq = counter.frequency_hz != 0;
    attributes.sample_freq = std::max(counter.frequency_hz, 1U);  // Or the period.
    // The kernel walks user stacks by frame pointer, which invents frames in programs built without one.
    attributes.exclude_callchain_user = 1;
    auto settings = settings_for(LossSource::samples, sampling_.sample_ring);
    settings.index = static_cast<std::uint16_t>(samplers_.counters.size());
    settings.filter = std::move(filter);
    const bool with_stacks = (counter.sample_type & stack_sample_type) != 0;
    if (with_stacks) ask_for_stacks(attributes, settings);
    try {
      samplers_.sources.push_back(std::make_unique<PerfSource>(attributes, std::move(settings)));
    } catch (const PerfError& error) {
      if (!with_stacks || (error.number != EINVAL && error.number != ENOSYS)) throw;
      throw SetupError{"this kernel refuses to sample with user stacks: " + error_text(error.number),
                       "use one with CONFIG_PERF_EVENTS and CONFIG_HAVE_PERF_USER_STACK_DUMP, or only --sample"};
    }
    samplers_.counters.push_back(counter);
  }

  void ask_for_stacks(perf_event_attr& attributes, PerfSettings& settings) const {
    const auto& stacks = sampling_.stacks;
    attributes.sample_regs_user = stacks.registers.mask;
    attributes.sample_stack_user = static_cast<std::uint32_t>(stacks.stack_size);
    settings.ring_size = sampling_.stack_ring;
    settings.largest_record = stacks.largest_sample();
    const auto threads = attributes.freq != 0 ? StackPacker::Threads::all : StackPacker::Threads::others;
    settings.make_packer = [stacks, slots = sampling_.stack_slots, threads](wire::Stream stream) {
      return std::make_unique<StackPacker>(stacks, slots, threads, stream);
    };
  }

  PerfSettings settings_for(LossSource kind, std::size_t ring_size) const {
    PerfSettings settings;
    settings.kind = kind;
    settings.threads = threads_;
    settings.ring_size = ring_size;
    return settings;
  }

  const Sampling& sampling_;
  std::vector<std::int32_t> threads_;
  Samplers samplers_;
};

}  // namespace

std::unique_ptr<PerfSource> open_task_records(std::size_t ring_size) {
  auto attributes = dummy_attributes();
  attributes.mmap = 1;  // mmap2 alone produces nothing.
  attributes.mmap2 = 1;
  attributes.comm = 1;
  attributes.comm_exec = 1;
  attributes.task = 1;
  PerfSettings settings;
  settings.kind = LossSource::tasks;
  settings.ring_size = ring_size;
  return std::make_unique<PerfSource>(attributes, std::move(settings));
}

Samplers open_samplers(Sampling sampling, const Notify& notify) {
  sampling.frequency_hz = allowed_rate(sampling.frequency_hz, notify);
  const auto& pids = sampling.pids;
  if (pids.empty()) return SamplerOpener{sampling, {}}.open();
  raise_open_file_limit();  // Each thread takes a descriptor on each CPU.
  // A thread born while we attach may or may not inherit the event, and attaching it too could sample it twice. So
  // start again until none is.
  constexpr int most_attempts = 5;
  for (int attempt = 1;; ++attempt) {
    const auto threads = family_threads(pids);
    if (threads.empty()) throw SetupError{"the processes to follow have exited", "give --pid a running one"};
    auto samplers = SamplerOpener{sampling, threads}.open();
    if (std::ranges::includes(threads, family_threads(pids))) return samplers;
    if (attempt < most_attempts) continue;
    notify("the process kept starting threads while sampling was attached; one born just then may go unsampled");
    return samplers;
  }
}

}  // namespace sonde
