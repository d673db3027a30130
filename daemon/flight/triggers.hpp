#pragma once

#include "daemon/sources/source.hpp"

namespace sonde {

struct TriggerHandlers {
  std::function<void(std::uint64_t time_ns, const std::string& cause)> on_fired;
  // These came in the same round as an earlier one, too fast to be read, or before the recording was on.
  std::function<void(std::uint64_t count)> on_skipped;
};

// What a capture must record for the sake of `triggers`.
wire::Request widened_for(const std::vector<wire::EventChoice>& triggers, wire::Request request);

// A source that has the kernel evaluate the triggers, and finds its verdicts among what is drained. It adds nothing to
// the recording. `request` is not widened.
SourceType trigger_source(std::vector<wire::EventChoice> triggers, const wire::Request& request,
                          TriggerHandlers handlers);

// Decides which triggers get a snapshot, so that a storm of them cannot wear the flash.
class TriggerGate {
 public:
  static constexpr std::uint64_t largest_burst = 10;

  TriggerGate(std::uint64_t holdoff_ns, std::uint64_t daily_limit)
      : holdoff_ns_{holdoff_ns},
        interval_ns_{86'400'000'000'000 / daily_limit},
        credit_ns_{(std::min(daily_limit, largest_burst) - 1) * interval_ns_} {}

  // True if a trigger at this time gets one.
  bool admit(std::uint64_t time_ns) {
    if (time_ns < closed_until_ns_ || time_ns + credit_ns_ < paid_until_ns_) return false;
    paid_until_ns_ = std::max(paid_until_ns_, time_ns) + interval_ns_;
    return true;
  }
  // The snapshot of the last one admitted was written, or failed, at this time.
  void hold_off(std::uint64_t time_ns) { closed_until_ns_ = time_ns + holdoff_ns_; }

 private:
  std::uint64_t holdoff_ns_;
  std::uint64_t interval_ns_;
  std::uint64_t credit_ns_;
  std::uint64_t closed_until_ns_ = 0;
  std::uint64_t paid_until_ns_ = 0;
};

}  // namespace sonde
