#pragma once

#include <chrono>
#include <memory>

#include "common/base/file.hpp"
#include "common/link/alarm.hpp"

namespace sonde {

// Our side of systemd's protocols: sd_notify(3), sd_watchdog_enabled(3) and sd_listen_fds(3). Without a service
// manager it does nothing.
class ServiceManager {
 public:
  // Takes its variables out of the environment, so that no child acts on them. Call it before any thread starts.
  ServiceManager();

  // The listening sockets that were passed to us.
  bool has_sockets() const { return !sockets_.empty(); }
  std::vector<File> take_sockets() { return std::exchange(sockets_, {}); }

  void ready() const { send("READY=1"); }
  // The line that `systemctl status` shows.
  void status(std::string_view text) const;
  void stopping() const { send("STOPPING=1"); }

  // Feeds the watchdog from `io`, so that a loop that hangs is noticed, until the result is destroyed. That must happen
  // before `io` or this object goes. With no watchdog, there is no timer.
  [[nodiscard]] std::unique_ptr<Alarm> feed_watchdog(asio::io_context& io) const;

 private:
  void feed(Alarm& next) const;
  void send(std::string_view message) const;

  std::string address_;
  File socket_;
  std::chrono::microseconds watchdog_{0};
  std::vector<File> sockets_;
};

}  // namespace sonde
