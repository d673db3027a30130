#pragma once

#include "daemon/sources/ftrace_plan.hpp"
#include "daemon/sources/page_ring.hpp"

namespace sonde {

struct FtraceSettings {
  PageLayout layout;
  std::size_t ring_size;
  std::vector<std::string> functions;
  bool event_stacks;
  std::vector<std::int32_t> pids;  // Empty for all.
};

// Sets up the buffers of a plan, which must outlive it, and reads them.
class FtraceSource final : public Source {
 public:
  FtraceSource(const FtracePlan& plan, const FtraceSettings& settings, const Notify& notify);
  void switch_on();

  void add_waits(std::vector<int>& descriptors) const override;
  void drain(Sink& sink, std::uint64_t until_ns) override;
  void flush(Sink& sink) override;
  void switch_off() override;
  void settle(Sink& sink) override;

 private:
  std::vector<TraceBuffer> buffers_;
  FeedbackGuard guard_;
  std::vector<File> dead_mans_switches_;
  std::vector<PageRing> rings_;
};

}  // namespace sonde
