#pragma once

#include "daemon/capture/command_run.hpp"
#include "daemon/serve/device.hpp"

namespace sonde {

// Clears the tracing state that a killed daemon left. Gives the reason if the device cannot be traced just now.
std::optional<std::string> clear_leftovers();

// The kernel that the daemon runs on.
class ThisDevice final : public Device {
 public:
  // The first recording runs `command`, if there is one.
  ThisDevice(std::uint64_t memory, CommandRun* command);

  std::string hostname() const override;
  std::string boot_id() const override;
  wire::EventNames event_names() const override;
  wire::Pmus pmus() const override;
  std::unique_ptr<Errand> count(asio::io_context& io, const wire::CountRequest& request, Link& link) override;
  std::unique_ptr<Feed> record(const wire::Request& request, std::function<void()> wake,
                               const std::function<void()>& make_way) override;

 private:
  std::uint64_t memory_;
  CommandRun* command_;
};

}  // namespace sonde
