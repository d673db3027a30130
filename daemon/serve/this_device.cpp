#include "daemon/serve/this_device.hpp"

#include "common/base/error.hpp"
#include "common/base/ids.hpp"
#include "daemon/capture/count_errand.hpp"
#include "daemon/capture/log.hpp"
#include "daemon/capture/recorder.hpp"
#include "daemon/sources/pmu_report.hpp"

namespace sonde {

std::optional<std::string> clear_leftovers() {
  try {
    const TracingLease clears_what_was_left{log_line};
    return std::nullopt;
  } catch (const SetupError& error) {
    return error.what();
  }
}

ThisDevice::ThisDevice(std::uint64_t memory, CommandRun* command) : memory_{memory}, command_{command} {}

std::string ThisDevice::hostname() const { return host_name(); }

std::string ThisDevice::boot_id() const { return sonde::boot_id(); }

wire::EventNames ThisDevice::event_names() const { return offered_names(find_tracefs()); }

wire::Pmus ThisDevice::pmus() const { return report_pmus(); }

std::unique_ptr<Errand> ThisDevice::count(asio::io_context& io, const wire::CountRequest& request, Link& link) {
  if (command_ != nullptr) return std::exchange(command_, nullptr)->count(request, link);
  return std::make_unique<CountErrand>(io, request, link);
}

std::unique_ptr<Feed> ThisDevice::record(const wire::Request& request, std::function<void()> wake,
                                         const std::function<void()>& make_way) {
  if (command_ != nullptr) return std::exchange(command_, nullptr)->record(request, memory_, std::move(wake));
  const auto free = make_way ? Instruments::dry_run(request, memory_) : read_free_memory();
  if (make_way) make_way();
  return std::make_unique<Recorder>(request, memory_, free, std::move(wake));
}

}  // namespace sonde
