#pragma once

#include "host/commands/report/profile.hpp"
#include "host/pass/sample_filter.hpp"
#include "host/pass/timeline/builder.hpp"
#include "host/pass/timeline/timeline.hpp"

// What `sonde sched` tells. Threads and texts are the timeline's. No figure includes a span that crosses a loss.
namespace sonde {

struct Durations {
  // Bounds go 1, 2, 5, 10 and so on, from a microsecond.
  struct Bucket {
    std::uint64_t from_ns = 0;
    std::uint64_t below_ns = 0;
    std::uint64_t count = 0;
  };

  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;
  std::uint64_t p50_ns = 0;  // By nearest rank.
  std::uint64_t p90_ns = 0;
  std::uint64_t p99_ns = 0;
  std::uint64_t max_ns = 0;
  std::vector<Bucket> histogram;  // Those that are not empty.
};

struct ThreadTimes {
  Timeline::ThreadIndex thread = 0;
  std::optional<std::int32_t> priority;  // Its last.
  std::uint64_t running_ns = 0;
  std::uint64_t runnable_ns = 0;
  std::uint64_t sleeping_ns = 0;
  std::uint64_t blocked_ns = 0;  // The part of its sleep that was uninterruptible.
  std::uint64_t slices = 0;
  std::uint64_t preemptions = 0;
  std::uint64_t spans_left_out = 0;
  bool partly_seen = false;  // A filter hid some of its switches, so only its running time is told.
  Durations latency;
};

struct InterruptTimes {
  Timeline::Interrupt::Kind kind{};
  std::int32_t number = 0;
  Timeline::TextIndex name = 0;
  Durations durations;
};

struct CpuTimes {
  std::uint64_t busy_ns = 0;
  std::uint64_t idle_ns = 0;
  std::uint64_t irq_ns = 0;  // This and softirq_ns are parts of the two above.
  std::uint64_t softirq_ns = 0;
  std::map<std::int64_t, std::uint64_t> ns_by_khz;
  std::map<std::int64_t, std::uint64_t> ns_by_idle_state;
};

// A thread or an interrupt that had the CPU during a delay. With neither, the time that the recording does not show.
struct Holder {
  struct SampledPath {
    std::uint32_t path = 0;  // Index into Profile::paths.
    std::uint64_t samples = 0;
  };

  std::uint32_t cpu = 0;
  std::optional<std::uint32_t> slice;      // Its first row.
  std::optional<std::uint32_t> interrupt;  // Likewise.
  std::uint64_t time_ns = 0;               // Less what interrupted it.
  std::uint64_t count = 0;
  std::vector<SampledPath> stacks{};  // Most samples first.
};

struct ExplainedDelay {
  Timeline::Delay delay;
  std::vector<Holder> holders{};                // Longest first.
  std::vector<Timeline::Delay> also_waiting{};  // Ordinary threads that waited even longer behind a real-time one.
};

struct Schedule {
  Timeline timeline;
  std::uint64_t from_ns = 0;  // What the figures cover.
  std::uint64_t to_ns = 0;
  std::vector<ThreadTimes> threads;        // The chosen ones, by running time.
  std::vector<InterruptTimes> interrupts;  // By total time.
  std::vector<CpuTimes> cpus;
  std::vector<ExplainedDelay> worst;
  Profile profile;  // Of the samples taken during the worst delays.

  bool has_stacks = false;
  std::uint64_t spans_left_out = 0;
  std::optional<Timeline::Delay> longest_left_out;
};

struct ScheduleOptions {
  static constexpr std::size_t most_worst = 1000;
  StackOptions stacks;
  SampleFilter filter;  // Its pid, comm and times.
  std::size_t worst = 3;
};

struct TimedStack {
  std::uint64_t time_ns = 0;
  Timeline::ThreadIndex thread = 0;
  std::uint32_t stack = 0;  // Index into NamedStacks::stacks.
};
using StacksByCpu = std::vector<std::vector<TimedStack>>;

// Which delays are the worst is known only at the end, so every sample's stack is kept, as a number.
class ScheduleBuilder final : public Observer {
 public:
  // These are as in ScheduleOptions.
  ScheduleBuilder(Pass& pass, SampleFilter filter, std::size_t worst);

  void on_sample(const Record& record, const Sample& sample) override;
  Schedule finish();

 private:
  Pass& pass_;
  SampleFilter filter_;
  std::size_t worst_;
  TimelineBuilder timeline_;
  StacksByCpu stacks_;
  bool has_stacks_ = false;
};

// The same, in a pass of its own.
Schedule build_schedule(Input& input, const ScheduleOptions& options);

inline std::uint64_t length_of(const Timeline::Span& span) { return span.to_ns - span.from_ns; }
// The length of the part of a span that lies between two times.
inline std::uint64_t overlap_of(const Timeline::Span& span, std::uint64_t from_ns, std::uint64_t to_ns) {
  const auto start_ns = std::max(span.from_ns, from_ns);
  return std::max(std::min(span.to_ns, to_ns), start_ns) - start_ns;
}
constexpr bool is_real_time(std::int32_t priority) { return priority < 100; }

// The steps of ScheduleBuilder::finish().

// A timeline by CPU.
class ScheduleIndex {
 public:
  struct Cpu {
    std::vector<std::uint32_t> slices;  // Rows, in order.
    std::vector<std::uint32_t> interrupts;
  };

  explicit ScheduleIndex(const Timeline& timeline);

  GapIndex gaps;
  std::vector<Cpu> cpus;
  std::vector<std::optional<std::uint32_t>> interrupted;  // For each interrupt, the row of the one around it.

 private:
  void nest_interrupts(const Timeline& timeline);
};

// Fills in the threads, interrupts and CPUs of a schedule that has its timeline and range. `chosen` is by thread.
void add_times(Schedule& schedule, const ScheduleIndex& index, const std::vector<bool>& chosen);

// The chosen threads' worst incidents, in the order of each one's longest delay.
std::vector<ExplainedDelay> choose_worst(const Schedule& schedule, const std::vector<bool>& chosen, std::size_t count);
// Fills in the holders of the schedule's worst delays, and its profile. Each CPU's `stacks` are in time order.
void explain_worst(Schedule& schedule, const ScheduleIndex& index, const StacksByCpu& stacks, const NamedStacks& named);

}  // namespace sonde
