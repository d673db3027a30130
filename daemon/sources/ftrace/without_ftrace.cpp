#include "daemon/sources/ftrace/without_ftrace.hpp"

#include "daemon/sources/perf/perf_event.hpp"
#include "daemon/sources/tracefs.hpp"

namespace sonde {
namespace {

// Says what ftrace would have said of the device.
class FtraceStandIn final : public Source {
 public:
  FtraceStandIn(SourceContext& context, std::string reason) : context_{context}, reason_{std::move(reason)} {}

  Needs needs() override { return {}; }
  void open() override {
    auto& description = context_.description;
    // The kernel's word may be wider than ours.
    if (description.arch.find("64") != std::string::npos || description.arch == "s390x") description.word_size = 8;
    description.shows_recorder = true;
    if (!context_.request.optional_events.empty()) context_.notify("only samples are recorded, since " + reason_);
  }

 private:
  SourceContext& context_;
  std::string reason_;
};

bool needs_ftrace(const wire::Request& request) {
  return !request.events.empty() || !request.kprobes.empty() || !request.tracer.empty() || request.off_cpu ||
         (request.sample_hz == 0 && request.counters.empty());
}

// Before Linux 4.1, samples are on the scheduler's clock, which only ftrace lets us read.
bool can_sample_alone() {
  perf_event_attr timer{};
  timer.type = PERF_TYPE_SOFTWARE;
  timer.config = PERF_COUNT_SW_CPU_CLOCK;
  timer.disabled = 1;
  return try_perf_event(timer) == 0 && kernel_perf_features().clock_choice;
}

}  // namespace

std::unique_ptr<Source> stand_in_for_ftrace(SourceContext& context) {
  if (needs_ftrace(context.request)) return nullptr;
  try {
    find_tracefs();
    return nullptr;
  } catch (const SetupError& error) {
    if (!can_sample_alone()) throw;
    return std::make_unique<FtraceStandIn>(context, error.what());
  }
}

}  // namespace sonde
