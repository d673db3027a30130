#pragma once

#include <vector>

#include "common/link/route.hpp"
#include "common/wire/frame.hpp"

// How a command reaches a device that only dials out: it takes the device's call itself or, if `sonde listen` has the
// port, has a call relayed by that.
namespace sonde {

// Listens at `address`, and gives the next device that calls and proves the key.
std::unique_ptr<Route> listen_route(asio::io_context& io, NetworkAddress address, Trust trust);

// Through the Relay of the `sonde listen` that records into `folder`, to the device whose files bear that name.
std::unique_ptr<Route> relay_route(asio::io_context& io, std::string folder, std::string device);

// The listener's end of relay_route(). A local command names a device, and waits under a token. The listener sends the
// device a CallBack with that token, and from the greeting of the new connection on, the relay only copies bytes.
//
// Its socket has an abstract name, made from the folder's inode, so nothing is left behind. Such a socket has no
// permissions, so each end checks the other's user: only the listener's own, and root, are served.
class Relay {
 public:
  // Throws if the folder has a relay already. `on_wait` is told the device when a command begins to wait.
  Relay(asio::io_context& io, const std::string& folder, std::function<void(const std::string& device)> on_wait);
  ~Relay();

  // Of the commands that wait for that device.
  std::vector<std::string> tokens_for(const std::string& device) const;
  // Joins the device's channel, on which `greeting` has just come, to the command. Closes it if none waits.
  void join(const std::string& device, const std::string& token, const wire::Frame& greeting,
            const std::shared_ptr<Channel>& channel);
  void refuse(const std::string& token, const std::string& text);

 private:
  class Socket;
  std::shared_ptr<Socket> socket_;
};

}  // namespace sonde
