#pragma once

#include <functional>

#include "host/formats/perfetto/tracks.hpp"

namespace sonde::perfetto {

// Perfetto takes each switch's previous thread to be the next one of that CPU's switch before. If it is not, it counts
// an error and never ends that slice; if it is, it draws the slice across any loss (PushSchedSwitch in
// src/trace_processor/importers/ftrace/ftrace_sched_event_tracker.cc). So where switches are missing, this adds one at
// the old thread's last sighting and one at the new thread's first, and gives the time between to a stand-in.
//
// CPUs and threads have the trace's numbers. An added switch may be older than events that were written before it.
class SwitchChain {
 public:
  struct Party {
    std::int32_t tid = 0;
    std::string comm;
    std::int32_t priority = 120;
  };
  using Write = std::function<void(std::uint32_t cpu, std::uint64_t time_ns, const Party& previous, const Party& next)>;

  // Keeps the references.
  SwitchChain(Identities& ids, ExportNotes& notes, Write write) : ids_{ids}, notes_{notes}, write_{std::move(write)} {}

  // An event or a sample came from this thread.
  void witness(std::uint32_t cpu, std::uint64_t time_ns, std::int32_t tid);
  void wake(std::uint64_t time_ns, std::int32_t tid);
  // Before a recorded switch is written. False if it is older than its CPU's last, and so has no place in the chain.
  bool take_switch(std::uint32_t cpu, std::uint64_t time_ns, const Party& previous, Party next);
  void lose(std::uint32_t cpu, std::optional<std::uint64_t> since_ns);
  // Perfetto draws each CPU's last slice up to the trace's end. Give `end_ns` if that may be later than this device's.
  void finish(std::optional<std::uint64_t> end_ns);

 private:
  // A thread that was seen on a CPU without a switch to it.
  struct Stranger {
    std::int32_t tid = 0;
    std::uint64_t first_ns = 0;
  };
  struct Cpu {
    std::optional<Party> running;  // Nothing before the first switch, and while the stand-in runs.
    bool has_switched = false;
    std::uint64_t switch_ns = 0;  // The last, recorded or added.
    std::uint64_t seen_ns = 0;    // The running thread's last sighting.
    std::optional<std::int32_t> leaving;
    std::optional<Stranger> stranger;
  };
  struct Thread {
    std::optional<std::uint32_t> cpu;
    std::uint64_t off_cpu_ns = 0;  // When it last left a CPU, or was woken.
  };

  void adopt(std::uint32_t cpu, std::uint64_t time_ns, const Party& party);
  void take_off_its_cpu(std::int32_t tid, std::uint64_t time_ns);
  void cut(std::uint32_t cpu, std::uint64_t latest_ns);
  void end_slice(std::uint32_t cpu, std::uint64_t time_ns);
  Party stand_in(std::uint32_t cpu, std::uint64_t time_ns);

  Identities& ids_;
  ExportNotes& notes_;
  Write write_;
  std::map<std::uint32_t, Cpu> cpus_;
  std::unordered_map<std::int32_t, Thread> threads_;  // Without the idle task, which is on every CPU.
  bool is_filtered_ = false;                          // A switch was missing where nothing was lost.
};

}  // namespace sonde::perfetto
