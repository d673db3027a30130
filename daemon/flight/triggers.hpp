#pragma once

#include <map>

#include "daemon/capture/instruments.hpp"

namespace sonde {

// Has the kernel evaluate the triggers, and finds its verdicts among what is drained.
//
// Events go, with their filters, to a small instance of their own. Markers reach only the top-level buffer and cannot
// be filtered, but they can have a trigger: ours makes the kernel follow each one that matches with a stack entry.
class Triggers {
 public:
  struct Handlers {
    std::function<void(std::uint64_t time_ns, const std::string& cause)> on_fired;
    // These came in the same round as an earlier one, or too fast to be read.
    std::function<void(std::uint64_t count)> on_skipped;
  };

  // What the instruments must record for the sake of `triggers`, and the memory that those take beside them.
  static wire::Request widened(wire::Request request, const std::vector<wire::EventChoice>& triggers);
  static std::uint64_t memory_for(const std::vector<wire::EventChoice>& triggers);
  // What their instance costs the kernel beyond that. Throws if it is more than half of what is free.
  static std::uint64_t instance_memory_for(const std::vector<wire::EventChoice>& triggers);

  // `request` is not widened. Throws if the kernel lacks an event or refuses a filter.
  Triggers(const std::vector<wire::EventChoice>& triggers, const wire::Request& request, Instruments& instruments,
           Handlers handlers);

  // The recording is on from this time. An earlier trigger is only counted, since there is nothing to show of it.
  void begin(std::uint64_t time_ns) { start_ns_ = time_ns; }
  // These return true if what they were shown is only there for the triggers.
  bool inspect(const RawBlock& block);
  bool inspect(const wire::Loss& loss);
  // At each watermark. The earliest trigger since the last one fires, and the others are counted.
  void end_round();

 private:
  struct LastMarker {
    std::int32_t tid = 0;
    std::string text;
    bool is_last_event = false;
  };
  void watch_markers(const TracingLease& lease, const std::string& filter);
  void watch_events(Instruments& instruments, const std::vector<ChosenEvent>& events);
  void note(std::uint64_t time_ns, const std::function<std::string()>& cause);
  void inspect_marker(LastMarker& last, std::uint64_t time_ns, ByteView payload);

  Handlers handlers_;
  std::optional<std::pair<std::uint64_t, std::string>> first_;  // Its time and its cause.
  std::uint64_t others_ = 0;
  std::uint64_t start_ns_ = UINT64_MAX;
  TargetAbi abi_;
  std::map<std::uint16_t, std::string> causes_;  // By event ID.

  std::optional<std::uint16_t> marker_buffer_;
  bool markers_recorded_ = true;
  bool event_stacks_;
  std::uint16_t print_id_ = 0;
  std::uint16_t stack_id_ = 0;
  std::map<std::uint32_t, LastMarker> last_markers_;  // By CPU.
};

}  // namespace sonde
