#pragma once

#include "common/link/alarm.hpp"
#include "daemon/capture/errand.hpp"
#include "daemon/sources/counter_set.hpp"

namespace sonde {

// Counts for `sonde stat`. It takes no part of tracefs, so it can run beside a recording.
class CountErrand final : public Errand {
 public:
  // Starts counting. Throws if the request cannot be met.
  CountErrand(asio::io_context& io, const wire::CountRequest& request, Link& link);

  void on_frame(const wire::Frame& frame) override;
  void on_idle() override {}
  bool wind_up() override;
  // Sends the last counts. `reason`, if any, is told to the user.
  void end(const std::string& reason);
  // Keeps something alive for as long as the errand.
  void hold(std::shared_ptr<void> held) { held_ = std::move(held); }

 private:
  void await_interval();
  void watch_cpus();

  Link& link_;
  std::uint64_t interval_ns_;
  std::uint64_t duration_ns_;
  std::optional<CounterSet> counters_;  // Until the end.
  Alarm alarm_;
  Alarm cpu_watch_;
  std::shared_ptr<void> held_;
};

}  // namespace sonde
