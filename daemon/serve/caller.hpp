#pragma once

#include "common/link/rate_limit.hpp"
#include "common/link/route.hpp"
#include "daemon/serve/server.hpp"

namespace sonde {

// Keeps calling a host that cannot call us, and hands each connection to the server.
class Caller {
 public:
  Caller(asio::io_context& io, std::unique_ptr<Route> route, Server& server);
  // No more calls. The present connection stays.
  void stop();

 private:
  void call();
  void call_later(const std::string& reason);

  std::unique_ptr<Route> route_;
  Server& server_;
  Alarm pause_;
  BackOff back_off_{std::chrono::seconds{30}};
  std::string last_reason_;
};

}  // namespace sonde
