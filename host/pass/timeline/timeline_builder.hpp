#pragma once

#include <memory>

#include "host/model/machine.hpp"
#include "host/pass/observer.hpp"
#include "host/pass/timeline/timeline.hpp"

namespace sonde {

// Makes a Timeline of the scheduler's, the interrupts' and the power events, of markers and of losses.
class TimelineBuilder final : public Observer {
 public:
  // Keeps the references.
  TimelineBuilder(Input& input, const Machine& machine);
  ~TimelineBuilder() override;

  void on_event(const Record& record, const TraceEvent& event) override;
  void on_sample(const Record& record, const Sample& sample) override;
  void on_loss(const Record& record, const Loss& loss) override;
  void on_name(const Record& record, const ThreadNamed& named) override;
  void on_fork(const Record& record, const ThreadForked& forked) override;

  // For an event long before the time of interest. Only the scheduler's count, and the oldest rows are forgotten.
  void on_early_event(const Record& record, const TraceEvent& event);
  // The events go on to this time at least, so what is under way lasts until then.
  void extend_to(std::uint64_t time_ns);
  // The thread that has this ID at the last record's time. It is added if it is new.
  Timeline::ThreadIndex thread(std::int32_t tid);
  // Once, after the last record.
  Timeline finish();

 private:
  class Work;
  std::unique_ptr<Work> work_;
};

}  // namespace sonde
