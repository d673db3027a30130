#pragma once

#include "host/formats/input.hpp"
#include "host/pass/timeline/draft.hpp"

namespace sonde {

// A CPU's first and last slices are drawn out to the recording's edges, beyond these sightings of their threads.
struct EdgeSightings {
  std::uint64_t first_ns = 0;
  std::uint64_t last_ns = UINT64_MAX;
};

// Follows each CPU and thread through the scheduler's events, and writes the slices and delays.
class SchedulerTracker {
 public:
  struct Party {
    Timeline::ThreadIndex thread = 0;
    std::int32_t priority = 0;
  };
  struct WakeUp {
    Party woken;
    std::uint32_t cpu = 0;
    bool is_queued = false;  // Not at sched_waking, which comes before a CPU is chosen, and names the last one.
    std::optional<std::uint32_t> interrupt;
    bool by_interrupt = false;
  };

  explicit SchedulerTracker(TimelineDraft& draft) : draft_{draft} {}

  // Any event or sample shows who was running.
  void witness(const Moment& moment);
  void switch_threads(const Moment& moment, Party previous, std::string_view end_state, Party next);
  void wake(const Moment& moment, const WakeUp& wake_up);
  void migrate(std::uint64_t time_ns, Timeline::ThreadIndex thread, std::uint32_t cpu);
  void lose(std::optional<std::uint32_t> cpu);

  // What each thread and idle CPU does now, but for those that a loss or a missing switch leaves in doubt.
  std::vector<PackFacts::Thread> threads_now() const;
  // Begins with a thread as `threads_now` gave it.
  void resume(std::uint64_t time_ns, const PackFacts::Thread& was);
  std::optional<std::uint64_t> first_switch_ns() const { return first_switch_ns_; }
  // For one that was cut away.
  void note_switch(std::uint64_t time_ns) { first_switch_ns_ = first_switch_ns_.value_or(time_ns); }

  // Returns a row for each CPU.
  std::vector<EdgeSightings> finish(std::uint64_t end_ns);

 private:
  struct Sighting {
    Timeline::ThreadIndex thread = 0;
    std::uint64_t first_ns = 0;
    std::uint64_t last_ns = 0;
  };
  struct Cpu {
    std::optional<Timeline::Slice> slice;  // It ends where its thread was last seen.
    std::optional<Timeline::ThreadIndex> leaving;
    std::optional<Sighting> stranger;  // A thread that is here with no switch to it.
    EdgeSightings edges;
    bool has_history = false;
    std::uint64_t losses = 0;
    std::uint64_t losses_at_switch = 0;
  };
  struct Thread {
    std::optional<std::uint32_t> cpu;
    std::optional<Timeline::Delay> delay;
    bool delay_is_sure = false;  // A wake-up that finds its thread on a CPU may come to nothing.
    bool delay_is_queued = false;
    std::optional<std::uint64_t> known_until_ns;
    std::int32_t priority = 120;
    Timeline::TextIndex sleep_state = 0;  // Empty unless it was seen to fall asleep, and has not run since.
    std::uint64_t losses_when_seen = 0;
  };

  Cpu& cpu_at(std::uint32_t cpu);
  Thread& thread_at(Timeline::ThreadIndex thread);
  bool lost_since_switch(const Cpu& cpu) const { return cpu.losses + losses_anywhere_ != cpu.losses_at_switch; }
  void adopt(std::uint32_t cpu_number, Party party, std::uint64_t time_ns);
  void begin_slice(std::uint32_t cpu_number, Party party, std::uint64_t time_ns);
  void cut_slice(Cpu& cpu);
  void end_slice(Cpu& cpu, std::uint64_t time_ns);
  void leave(const Moment& moment, Party party, Timeline::TextIndex state);
  void abandon_delay(Thread& thread);
  void end_delay(Thread& thread, std::uint64_t time_ns);

  TimelineDraft& draft_;
  std::vector<Cpu> cpus_;
  std::vector<Thread> threads_;
  std::optional<std::uint64_t> first_switch_ns_;
  std::uint64_t losses_anywhere_ = 0;
  std::uint64_t all_losses_ = 0;
};

// Finds the threads whose switches a filter hid, and cuts slices and delays down to what is known. Takes slices in the
// order of their starts, with their losses marked, and may leave them out of order. `edges` is by CPU.
//
// Of a recording that was cut down to some threads, it leaves only their slices and delays: between two switches of
// theirs anything may have run, so no time is another thread's, or idle.
void allow_for_hidden_switches(Timeline& timeline, const std::vector<EdgeSightings>& edges, const Input& input);

}  // namespace sonde
