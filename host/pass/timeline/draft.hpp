#pragma once

#include <map>
#include <unordered_map>

#include "host/model/machine.hpp"
#include "host/pass/timeline/timeline.hpp"

namespace sonde {

// Where and when an event happened.
struct Moment {
  std::uint64_t time_ns = 0;
  std::uint32_t cpu = 0;
  std::optional<Timeline::ThreadIndex> thread;  // The one that was running.
};

// A timeline in the making, with the numbering of its texts and threads.
class TimelineDraft {
 public:
  static constexpr Timeline::ThreadIndex idle = 0;
  // Each tells of a new thread. A recording may have any of them, in any order.
  enum class Birth : std::uint8_t { task_record = 1, fork_event = 2, first_wake_up = 4 };

  explicit TimelineDraft(const Machine& machine);

  Timeline::TextIndex text(std::string_view text);

  // The ID's latest life, even if it has ended: a few events follow a thread's last switch.
  Timeline::ThreadIndex thread(std::int32_t tid);
  // For a thread that the scheduler names, and that therefore lives.
  Timeline::ThreadIndex living_thread(std::int32_t tid, std::string_view name);
  void note_birth(std::int32_t tid, Birth birth);
  void note_death(Timeline::ThreadIndex thread);
  void rename(std::int32_t tid, std::string_view name);

  Timeline tables;

 private:
  struct Life {
    Timeline::ThreadIndex thread = 0;
    std::uint8_t births = 0;
    bool has_ended = false;
  };

  const Machine& machine_;
  std::map<std::string, Timeline::TextIndex, std::less<>> texts_;
  std::unordered_map<std::int32_t, Life> lives_;
};

// A late record must not give a span a negative length.
inline void end_span(Timeline::Span& span, std::uint64_t time_ns) { span.to_ns = std::max(span.from_ns, time_ns); }

}  // namespace sonde
