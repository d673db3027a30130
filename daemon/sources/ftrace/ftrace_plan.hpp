#pragma once

#include "daemon/sources/ftrace/event_selection.hpp"
#include "daemon/sources/ftrace/trace_clock.hpp"
#include "daemon/sources/ftrace/tracing_lease.hpp"

namespace sonde {

// Which events and tracer go to which buffer, and on which clock. Making one checks the request, and creates our probes
// and our instance, switched off. It leaves the top level alone until borrow_top_level().
class FtracePlan {
 public:
  FtracePlan(std::shared_ptr<TracingLease> lease, const wire::Request& request, const FreeMemory& free,
             bool perf_takes_clock, const Notify& notify);

  // Throws if borrow_top_level() would, for the sake of a filter.
  void try_filters() const;
  void size_instance(std::size_t ring_size) const;
  // As far as the plan needs it. Its claims must clash with none.
  void borrow_top_level(const Notify& notify);

  // Keeps our kprobes, and so their formats, for as long as it lives.
  std::shared_ptr<const void> hold_kprobes() const;
  // The buffer whose clock is ours.
  TraceBuffer timekeeper() const;
  // Null unless the top level is ours.
  TopLevelLoan* loan() const { return loan_.get(); }
  TracingLease& lease() const { return *lease_; }

 private:
  void add_events(const wire::Request& request, const FreeMemory& free, const Notify& notify);
  void add_kprobe_event(ChosenEvent& event, std::vector<std::string> lines);
  void place(const wire::Request& request, const FreeMemory& free, const Notify& notify);
  std::string use_of_top_level(bool is_only_place) const;

  // A probe cannot go while a buffer uses it, so these are given back in the reverse order.
  std::shared_ptr<TracingLease> lease_;
  std::vector<std::shared_ptr<const void>> kprobes_;
  std::shared_ptr<const TraceFolder> instance_;
  std::shared_ptr<TopLevelLoan> loan_;

  std::optional<std::size_t> offered_events_;
  std::string why_no_instance_;
  bool borrows_top_level_ = false;
  std::string displaced_;

 public:
  TraceFolder top;
  std::string clock;
  std::vector<ChosenEvent> events;
  std::vector<TraceBuffer> buffers;   // The top level comes last.
  std::uint64_t instance_memory = 0;  // Beside its rings.
  std::vector<Claim> claims;
};

// The kernel memory of an ftrace instance with no events on, where the kernel offers so many.
struct InstanceCost {
  std::uint64_t kept = 0;
  std::uint64_t at_first = 0;  // Until its rings are shrunk.
};
InstanceCost instance_cost(const TraceFolder& top, std::optional<std::size_t> events = {});

}  // namespace sonde
