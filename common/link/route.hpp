#pragma once

#include "common/link/channel.hpp"
#include "common/link/trust.hpp"
#include "common/options/values.hpp"

namespace sonde {

// A way to reach a peer, as often as needed. No handler is called once it is destroyed, which must be before the
// event loop is.
class Route {
 public:
  struct Handlers {
    std::function<void(Connection)> on_connection;
    // Cause and remedy. A `lasting` failure, such as a wrong key, will not pass by itself.
    std::function<void(const std::string& reason, bool lasting)> on_failure;
  };

  virtual ~Route() = default;

  // For messages: "board:7447".
  virtual std::string name() const = 0;
  // One attempt, which calls one handler from the event loop. It gives up an attempt that is still under way.
  virtual void open(Handlers handlers) = 0;
  // After a connection broke: what the route knows of the cause, as text to append to the message.
  virtual std::string failure_detail() { return ""; }
  // The next connection may come from another peer.
  virtual bool is_open_to_all() const { return false; }
};

// Looks the name up anew each time, connects, and proves the first of the keys. `remedy_if_refused` is advice for
// when nothing listens there.
std::unique_ptr<Route> tcp_route(asio::io_context& io, NetworkAddress address, Trust trust,
                                 std::string remedy_if_refused);

}  // namespace sonde
