#pragma once

#include "host/pass/interner.hpp"
#include "host/pass/timeline/builder.hpp"

namespace sonde {

// A bounded part of a recording's timeline, and the events in it. Rows may reach outside it, or lie there.
struct TimelineWindow {
  struct EventKind {
    std::string system;
    std::string name;
  };
  struct Event {
    std::uint64_t time_ns = 0;
    std::uint32_t kind = 0;
    std::optional<Timeline::ThreadIndex> thread;
    std::optional<std::uint32_t> cpu;
  };

  TimeRange time;
  Timeline tables;
  std::vector<EventKind> event_kinds;
  std::vector<Event> events;
  std::optional<std::uint64_t> limit_hit;  // The number of events and samples after which it ends early.
};

class TimelineWindowBuilder final : public Observer {
 public:
  // Events this near the window tell what is under way at its edges. The scheduler's are followed from the start.
  static constexpr std::uint64_t margin_ns = 1'000'000'000;

  // Keeps the references. The window ends after `limit` events and samples, if `time` has more.
  TimelineWindowBuilder(Input& input, const Machine& machine, TimeRange time, std::uint64_t limit)
      : input_{input}, builder_{input, machine}, limit_{limit} {
    window_.time = time;
  }

  void on_record(const Record& record) override;
  // Whether anything that begins then can be in the window.
  bool reaches(std::uint64_t time_ns) const { return time_ns <= window_.time.last_ns; }
  // Of the last record.
  std::optional<Timeline::ThreadIndex> thread_of(const Record& record);
  // `busy_until_ns` is the end of what else the window is to show.
  TimelineWindow finish(std::uint64_t busy_until_ns);

 private:
  void add_event(const Record& record, const TraceEvent& event);

  Input& input_;
  TimelineBuilder builder_;
  std::uint64_t limit_;
  std::uint64_t count_ = 0;
  std::uint64_t latest_ns_ = 0;
  TimelineWindow window_;
  Interner<std::uint32_t> kinds_;  // By format ID.
};

// When a sample was taken, or from when to when its thread was off the CPU.
struct SampleTime {
  std::uint64_t from_ns = 0;
  std::uint64_t to_ns = 0;
  std::uint64_t period = 1;
  std::optional<std::uint32_t> thread;  // The timeline's.
  std::optional<std::uint32_t> cpu;
};

}  // namespace sonde
