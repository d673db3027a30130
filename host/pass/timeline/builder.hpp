#pragma once

#include <memory>

#include "host/pass/observer.hpp"
#include "host/pass/timeline/known_events.hpp"
#include "host/pass/timeline/nested_spans.hpp"
#include "host/pass/timeline/scheduler.hpp"

namespace sonde {

// Makes a Timeline of the scheduler's, the interrupts' and the power events, of markers and of losses.
class TimelineBuilder final : public Observer {
 public:
  // Keeps the references.
  TimelineBuilder(Input& input, const Machine& machine) : input_{input}, draft_{machine} {}

  void on_event(const Record& record, const TraceEvent& event) override;
  void on_sample(const Record& record, const Sample& sample) override;
  void on_loss(const Record& record, const Loss& loss) override;
  void on_name(const Record& record, const ThreadNamed& named) override;
  void on_fork(const Record& record, const ThreadForked& forked) override;

  // For an event long before the time of interest. Only the scheduler's and the CPUs' levels count, and the oldest rows
  // are forgotten.
  void on_early_event(const Record& record, const TraceEvent& event);
  // The events go on to this time at least, so what is under way lasts until then.
  void extend_to(std::uint64_t time_ns);
  // The thread that has this ID at the last record's time. It is added if it is new.
  Timeline::ThreadIndex thread(std::int32_t tid) { return draft_.thread(tid); }
  // For `pack`: sets the threads and levels at the start, which is now.
  void describe_start(PackFacts& facts, std::uint64_t time_ns);
  std::optional<std::uint64_t> first_switch_ns() const { return scheduler_.first_switch_ns(); }
  std::uint64_t last_event_ns() const { return last_event_ns_; }
  // Once, after the last record.
  Timeline finish();

 private:
  void follow_packing(std::uint64_t time_ns);
  bool cover(const Record& record);
  bool admit_cpu(std::uint32_t cpu);
  Moment moment_of(const Record& record, std::optional<std::int32_t> tid);
  void take_event(const Record& record, ByteView payload, std::uint64_t source, bool is_early = false);
  void take_known(const Moment& moment, const KnownFormat& known, KnownEvent& event);
  void take_switch(const Moment& moment, KnownEvent& event);
  void take_wake_up(const Moment& moment, EventRole role, const KnownEvent& event);
  void take_move(const Moment& moment, const KnownEvent& event);
  void add_level(const Moment& moment, Timeline::Level::Kind kind, std::int32_t cpu_id, std::int64_t value);

  Input& input_;
  TimelineDraft draft_;
  SchedulerTracker scheduler_{draft_};
  InterruptTracker interrupts_{draft_};
  MarkerTracker markers_{draft_};
  std::vector<std::unique_ptr<KnownFormat>> formats_;  // By ID.
  std::vector<std::optional<std::uint64_t>> last_ns_by_cpu_;
  std::uint64_t first_ns_ = UINT64_MAX;
  std::uint64_t last_event_ns_ = 0;
  std::size_t levels_to_forget_at_ = 0;
  bool has_resumed_ = false;
};

}  // namespace sonde
