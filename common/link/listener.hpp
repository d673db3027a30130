#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string_view>

#include "common/base/file.hpp"
#include "common/link/channel.hpp"
#include "common/link/trust.hpp"
#include "common/options/values.hpp"

namespace sonde {

// Accepts TCP connections, and passes on those that prove a key. No handler is called once it is destroyed.
class Listener {
 public:
  struct Handlers {
    std::function<void(Connection)> on_connection;
    // A line for the log about a peer that was turned away. These are rate-limited.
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
  class Acceptor;
  std::shared_ptr<Acceptor> acceptor_;
};

// Its rules for peers that have proved nothing yet.
constexpr std::chrono::seconds handshake_deadline{10};

struct UnprovedPeer {
  enum class State : std::uint8_t { refused, silent, talking };

  std::string_view network;  // Its IPv4 address, or its IPv6 /64.
  State state;
  std::chrono::steady_clock::duration age;
};

// Which of them, oldest first, makes room for a newcomer: one that was refused, or has been silent for a second, or
// else one from the network with the most. An honest peer is silent for a moment too.
std::size_t peer_to_evict(std::span<const UnprovedPeer> peers);

}  // namespace sonde
