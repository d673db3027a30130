#pragma once

#include "daemon/capture/workload.hpp"
#include "daemon/flight/flight_recorder.hpp"
#include "daemon/serve/backend.hpp"

namespace sonde {

// Clears what a killed daemon left. Gives the reason if the device cannot be traced just now.
std::optional<std::string> clear_leftovers(const std::vector<SourceType>& sources);

// The kernel that the daemon runs on, with one budget for the hosts' recordings and the flight recorder.
class LocalBackend final : public Backend {
 public:
  // The first request runs `workload`, if there is one.
  LocalBackend(asio::io_context& io, std::vector<SourceType> sources, std::uint64_t memory, Workload* workload);
  void start_flight_recorder(FlightSettings settings);

  std::string hostname() const override;
  std::string boot_id() const override;
  std::vector<std::string> capabilities() const override;
  wire::EventNames event_names() const override;
  wire::Pmus pmus() const override;
  std::unique_ptr<RequestHandler> count(const wire::CountRequest& request, Link& link) override;
  std::unique_ptr<Feed> record(const wire::Request& request, Feed::Handlers handlers,
                               const std::function<bool()>& make_way) override;
  SnapshotProvider* snapshots() override { return flight_.get(); }
  void shut_down(const std::function<void()>& done) override;

 private:
  CaptureEnvironment environment_;
  Workload* workload_;
  std::unique_ptr<FlightRecorder> flight_;
};

}  // namespace sonde
