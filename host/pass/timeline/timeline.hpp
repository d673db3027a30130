#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "host/model/record.hpp"

// What each CPU and thread did when, as plain tables. Each is in the order of its rows' starts. Text is the device's.
namespace sonde {

struct Timeline {
  using ThreadIndex = std::uint32_t;
  using TextIndex = std::uint32_t;
  static constexpr std::uint32_t most_cpus = 8192;

  // One life of a thread ID. The first row is the idle task of all CPUs, with ID 0.
  struct Thread {
    std::int32_t tid = 0;
    std::optional<std::int32_t> pid;
    std::string name;          // Its last.
    bool partly_seen = false;  // A filter hid some of its switches.
    ThreadIndex parent = 0;    // The thread that started it, if that was seen.
  };

  struct Span {
    std::uint64_t from_ns = 0;
    std::uint64_t to_ns = 0;
    bool is_open = false;       // One of its ends was not seen: it is cut at the edge of what was recorded.
    bool crosses_loss = false;  // Lost events may have ended it earlier.
  };

  // A thread on a CPU. Where a switch is missing, the slices on both sides are open, with a hole between them.
  struct Slice : Span {
    std::uint32_t cpu = 0;
    ThreadIndex thread = 0;
    std::int32_t priority = 0;  // The kernel's: lower runs first, and below 100 is real time.
    TextIndex end_state = 0;    // As the kernel prints it: "R", "R+", "S", "D". Empty if it is not known.
  };

  // A thread that could run, and waited for a CPU. If it may have got one unseen, the delay is open and has no length.
  struct Delay : Span {
    struct Move {
      std::uint64_t time_ns = 0;
      std::uint32_t cpu = 0;
    };

    ThreadIndex thread = 0;
    std::optional<std::uint32_t> cpu;  // The one that it got.
    bool is_wake_up = false;           // Otherwise it was preempted.
    std::optional<ThreadIndex> waker;  // The thread that was running where the wake-up came from,
    std::optional<std::uint32_t> waker_cpu;
    std::optional<std::uint32_t> waker_interrupt;  // and the row of `interrupts` that had interrupted it.
    bool woken_by_interrupt = false;               // Known even where the interrupt has no row.
    std::int32_t priority = 0;
    std::uint32_t queued_cpu = 0;  // Where it began to wait,
    std::vector<Move> moves;       // and the queues that it was moved to.
  };

  // A thread that sleeps where a cut-down recording begins. Any other sleep follows a slice.
  struct FirstSleep {
    std::uint64_t from_ns = 0;
    ThreadIndex thread = 0;
    std::int32_t priority = 0;
    TextIndex state = 0;
  };

  struct Interrupt : Span {
    enum class Kind : std::uint8_t { irq, softirq, ipi };
    Kind kind = Kind::irq;
    std::uint32_t cpu = 0;
    std::int32_t number = 0;
    TextIndex name = 0;
  };

  // From a thread's "B|PID|NAME" to its "E" in trace_marker. Any other text is an instant.
  struct Marker : Span {
    ThreadIndex thread = 0;
    TextIndex name = 0;
    std::uint32_t depth = 0;
    bool is_instant = false;
  };

  // A value that holds until the next of its kind, CPU and name.
  struct Level {
    // An idle state of -1 is none. A marker is "C|PID|NAME|VALUE".
    enum class Kind : std::uint8_t { frequency_khz, idle_state, marker };
    std::uint64_t time_ns = 0;
    Kind kind = Kind::frequency_khz;
    std::uint32_t cpu = 0;
    ThreadIndex thread = 0;  // Of a marker,
    TextIndex name = 0;      // as is this.
    std::int64_t value = 0;
  };

  struct Gap {
    std::uint64_t from_ns = 0;  // Where the loss does not tell, its CPU's last record before it.
    std::uint64_t to_ns = 0;
    std::optional<std::uint32_t> cpu;
    Loss loss;
    bool hides_events = false;                 // Otherwise only samples, stacks or task records were lost.
    std::shared_ptr<const StreamType> type{};  // What `loss` points to, since a timeline can outlast its reader.
  };

  std::uint64_t first_ns = 0;  // Of events, samples and losses.
  std::uint64_t last_ns = 0;
  std::uint32_t cpus = 0;              // Records of a CPU from most_cpus on are passed over.
  std::uint64_t missing_switches = 0;  // Those that no loss explains: a filter left them out.
  bool is_filtered = false;            // It was recorded for some threads only.
  bool lacks_other_threads = false;    // And only those have slices, so no CPU's load is known.
  bool has_wake_ups = false;           // If not, a sleep includes the wait for a CPU.
  std::vector<std::string> texts;      // The first is empty.
  std::vector<Thread> threads;
  std::vector<Slice> slices;
  std::vector<Delay> delays;
  std::vector<FirstSleep> first_sleeps;
  std::vector<Interrupt> interrupts;
  std::vector<Marker> markers;
  std::vector<Level> levels;
  std::vector<Gap> gaps;
};

// Whether a slice that ends in this state is its thread's last. "x" is TASK_DEAD before Linux 4.14.
inline bool is_last_state(std::string_view state) { return state == "X" || state == "Z" || state == "x"; }

std::string_view name_of(Timeline::Interrupt::Kind kind);

// Tells whether lost events may lie within a span of time.
class GapIndex {
 public:
  explicit GapIndex(const std::vector<Timeline::Gap>& gaps);

  bool on_any_cpu(std::uint64_t from_ns, std::uint64_t to_ns) const { return overlaps(all_, from_ns, to_ns); }
  bool on_cpu(std::uint32_t cpu, std::uint64_t from_ns, std::uint64_t to_ns) const;

 private:
  struct Reach {
    std::uint64_t from_ns = 0;
    std::uint64_t to_ns = 0;  // The latest end of this gap and of those before it.
  };
  static bool overlaps(const std::vector<Reach>& reaches, std::uint64_t from_ns, std::uint64_t to_ns);

  std::vector<Reach> all_;
  std::map<std::optional<std::uint32_t>, std::vector<Reach>> by_cpu_;
};

}  // namespace sonde
