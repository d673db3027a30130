#pragma once

#include "daemon/capture/budget.hpp"
#include "daemon/capture/drain.hpp"
#include "daemon/sources/ftrace_source.hpp"
#include "daemon/sources/perf_setup.hpp"
#include "daemon/sources/proc_scan.hpp"

namespace sonde {

inline constexpr const char* short_of_memory = "the device is running out of memory, so sonded gave its own back";

// All that a recording holds in the kernel, and the thread that drains it. Destroying it gives everything back.
class Instruments {
 public:
  // Checks the request and switches the task records on. Events and sampling wait for switch_on().
  // `reserved` is memory that the caller will take in the kernel besides.
  Instruments(const wire::Request& request, std::uint64_t memory, const FreeMemory& free, std::uint64_t reserved,
              Notify notify, std::function<void()> wake);
  ~Instruments();

  // Throws what the constructor and switch_on() would, without disturbing the instruments that this daemon may have.
  // Returns what will be free once those are gone. The kernel frees it with a delay, so the new ones go by this figure.
  static FreeMemory dry_run(const wire::Request& request, std::uint64_t memory);

  // Returns the time at which they were on.
  std::uint64_t switch_on();
  // Drains one more source, from now on.
  void add_source(std::unique_ptr<Source> source) { drain_.add(*others_.emplace_back(std::move(source))); }

  const wire::Description& description() const { return description_; }
  const TracingLease& lease() const { return lease_; }
  const PageLayout& layout() const { return layout_; }
  const Budget& budget() const { return budget_; }
  const FtracePlan& plan() const { return plan_; }
  ProcScan::Maps wanted_maps() const;
  std::size_t most_streams() const;
  // Ask once a round. If so, the owner must end the recording.
  bool must_give_way() { return memory_watch_.is_short(); }
  Drain& drain() { return drain_; }

 private:
  wire::Description describe();
  void open_sampling();
  void open_tasks();

  // In the order of setting up, and so in the reverse order of tearing down.
  wire::Request request_;
  Notify notify_;
  TracingLease lease_;
  PerfFeatures perf_;
  FtracePlan plan_;
  PageLayout layout_;
  wire::Description description_;
  Budget::Needs needs_;
  Budget budget_;
  MemoryWatch memory_watch_;
  std::unique_ptr<PerfSource> tasks_;
  std::vector<std::unique_ptr<PerfSource>> samplers_;
  std::unique_ptr<FtraceSource> events_;
  std::vector<std::unique_ptr<Source>> others_;
  Drain drain_;
};

}  // namespace sonde
