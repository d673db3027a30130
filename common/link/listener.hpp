#pragma once

#include "common/base/file.hpp"
#include "common/link/channel.hpp"
#include "common/link/trust.hpp"
#include "common/options/address.hpp"

namespace asio {
class io_context;
}

namespace sonde {

// Accepts TCP connections, and passes on those that prove a key. No handler is called once it is destroyed.
class Listener {
 public:
  struct Handlers {
    std::function<void(Connection)> on_connection;
    // A line for the log about a peer that was turned away. These are rationed.
    std::function<void(const std::string&)> on_refusal;
  };

  // Throws if the address cannot be had. `most_handshakes` may be under way at once; then an idle one makes room.
  Listener(asio::io_context& io, const NetworkAddress& address, Trust trust, std::size_t most_handshakes,
           Handlers handlers);
  // With a socket that is listening already.
  Listener(asio::io_context& io, File socket, Trust trust, std::size_t most_handshakes, Handlers handlers);
  ~Listener();  // NOLINT(bugprone-exception-escape)

  // With the real port.
  NetworkAddress address() const;

 private:
  class Door;
  std::shared_ptr<Door> door_;
};

}  // namespace sonde
