#include "daemon/serve/local_backend.hpp"

#include "common/base/ids.hpp"
#include "daemon/capture/recording.hpp"
#include "daemon/serve/count_handler.hpp"
#include "daemon/sources/ftrace/event_selection.hpp"
#include "daemon/sources/log.hpp"
#include "daemon/sources/perf/pmu_report.hpp"

namespace sonde {

std::optional<std::string> clear_leftovers(const std::vector<SourceType>& sources) {
  try {
    for (const auto& source : sources) {
      if (source.recover) source.recover(log_line);
    }
    return std::nullopt;
  } catch (const SetupError& error) {
    return error.what();
  }
}

LocalBackend::LocalBackend(asio::io_context& io, std::vector<SourceType> sources, std::uint64_t memory,
                           Workload* workload)
    : environment_{io, std::move(sources), Budget{memory}}, workload_{workload} {}

void LocalBackend::start_flight_recorder(FlightSettings settings) {
  flight_ = FlightRecorder::make(environment_, std::move(settings));
}

std::string LocalBackend::hostname() const { return host_name(); }

std::string LocalBackend::boot_id() const { return sonde::boot_id(); }

std::vector<std::string> LocalBackend::capabilities() const {
  auto names = Backend::capabilities();
  for (const auto& source : environment_.sources) names.push_back("source:" + std::string{source.name});
  return names;
}

wire::EventNames LocalBackend::event_names() const { return offered_names(find_tracefs()); }

wire::Pmus LocalBackend::pmus() const { return report_pmus(); }

std::unique_ptr<RequestHandler> LocalBackend::count(const wire::CountRequest& request, Link& link) {
  return std::make_unique<CountHandler>(environment_.io, request, link, std::exchange(workload_, nullptr));
}

// The flight recorder is the last to give way: its ring cannot be had again.
std::unique_ptr<Feed> LocalBackend::record(const wire::Request& request, Feed::Handlers handlers,
                                           const std::function<bool()>& make_way) {
  Workload* const workload = std::exchange(workload_, nullptr);
  const auto free = environment_.free_without_captures();
  if (flight_) flight_->offer_way();
  for (std::shared_ptr<void> pause;;) {
    try {
      auto recording = std::make_unique<Recording>(environment_, request, free, handlers, workload);
      recording->hold(std::move(pause));
      return recording;
    } catch (const NoRoom& error) {
      if (!error.offers_suffice) throw;
      if (make_way()) continue;
      if (!flight_ || !flight_->has_capture()) throw;
      pause = flight_->pause();
    }
  }
}

void LocalBackend::shut_down(const std::function<void()>& done) { flight_ ? flight_->shut_down(done) : done(); }

}  // namespace sonde
