#pragma once

#include "common/link/alarm.hpp"
#include "daemon/capture/workload.hpp"
#include "daemon/serve/backend.hpp"
#include "daemon/sources/perf/counter_set.hpp"

namespace sonde {

// Counts for `sonde stat`. It takes no part of tracefs, so it can run beside a recording.
class CountHandler final : public RequestHandler {
 public:
  // Starts counting, and then `workload`, if there is one. Throws if the request cannot be met.
  CountHandler(asio::io_context& io, wire::CountRequest request, Link& link, Workload* workload);

  void on_frame(const wire::Frame& frame) override;
  void on_idle() override {}
  bool wind_up() override;

 private:
  // Sends the last counts. `reason`, if any, is told to the user.
  void end(const std::string& reason);
  void await_interval();
  void watch_cpus();

  Link& link_;
  std::uint64_t interval_ns_;
  std::uint64_t duration_ns_;
  std::optional<CounterSet> counters_;  // Until the end.
  Alarm alarm_;
  Alarm cpu_watch_;
  std::shared_ptr<void> exit_watch_;
};

}  // namespace sonde
