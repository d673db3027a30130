#pragma once

#include "common/wire/control.hpp"
#include "daemon/capture/errand.hpp"
#include "daemon/capture/feed.hpp"
#include "daemon/sources/clock.hpp"

namespace sonde {

// What a server offers to hosts: this machine's kernel or, in tests, a stand-in.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string hostname() const = 0;
  virtual std::string boot_id() const = 0;
  // On the clock of its recordings.
  virtual std::uint64_t time_ns() const { return now_ns(); }
  virtual wire::EventNames event_names() const = 0;
  virtual wire::Pmus pmus() const = 0;
  // Throws if the request cannot be met.
  virtual std::unique_ptr<Errand> count(asio::io_context& io, const wire::CountRequest& request, Link& link) = 0;
  // `wake` may be called from any thread. Throws if the request cannot be met. `make_way`, if any, ends what the device
  // is doing, and is called once the request has passed all checks.
  virtual std::unique_ptr<Feed> record(const wire::Request& request, std::function<void()> wake,
                                       const std::function<void()>& make_way) = 0;
};

}  // namespace sonde
