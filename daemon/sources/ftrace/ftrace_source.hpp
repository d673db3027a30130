#pragma once

#include "daemon/sources/ftrace/feedback_guard.hpp"
#include "daemon/sources/ftrace/ftrace_plan.hpp"
#include "daemon/sources/ftrace/ring_naps.hpp"

namespace sonde {

// The kernel's events, markers and tracers. It also chooses the recording's clock, so it comes first.
class FtraceSource final : public Source, private RingReader {
 public:
  FtraceSource(SourceContext& context, std::shared_ptr<TracingLease> lease, bool perf_takes_clock);

  Needs needs() override;
  Footprint fit(const Allowance& allowance) override;
  void try_out() override { plan_.try_filters(); }
  void open() override;
  void arm() override;
  void switch_on(std::uint64_t start_ns) override;
  void add_metadata(Metadata& metadata) override;

  const FtracePlan& plan() const { return plan_; }
  // From open() on.
  const PageLayout& layout() const { return layout_; }

 private:
  void set_up(const TraceBuffer& buffer, std::uint16_t index);

  void add_waits(std::vector<int>& descriptors) const override;
  void drain(Sink& sink, std::uint64_t until_ns) override;
  bool was_timed() const override { return naps_->was_timed(); }
  void flush(Sink& sink) override;
  void switch_off() override;
  void settle(Sink& sink) override;

  SourceContext& context_;
  FtracePlan plan_;
  PageLayout layout_;
  bool has_buffer_percent_;
  std::uint64_t fastest_rate_;  // In bytes a second, if the size of the rings depends on it.
  std::size_t ring_size_ = 0;
  std::size_t marker_backlog_ = 0;
  std::optional<ClockFollower> clock_follower_;  // Unless the clock is "mono".
  std::optional<FeedbackGuard> guard_;
  File dead_mans_switch_;  // Of our instance.
  std::vector<PageRing> rings_;
  std::optional<RingNaps> naps_;
  std::unique_ptr<RingReader> markers_;  // If they are all that we take from the top level.
};

// The size of one CPU's ring, and what the kernel takes for a ring of that size.
std::size_t page_ring_size(const Allowance& allowance, std::uint64_t useful_size = 0);
std::uint64_t page_ring_memory(std::uint64_t size, std::uint64_t page_size);

}  // namespace sonde
