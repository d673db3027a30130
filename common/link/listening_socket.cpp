#include "common/link/listening_socket.hpp"

#include <fcntl.h>

#include <algorithm>

#include <asio/io_context.hpp>
#include <asio/ip/v6_only.hpp>

#include "common/base/error.hpp"
#include "common/link/socket_channel.hpp"

namespace sonde {
namespace {

using asio::ip::tcp;

std::vector<tcp::endpoint> local_endpoints(asio::io_context& io, const NetworkAddress& address) {
  // A small board may have no /etc/hosts.
  const auto host = address.host.empty() ? "0.0.0.0" : address.host == "localhost" ? "127.0.0.1" : address.host;
  std::error_code error;
  std::vector<tcp::endpoint> endpoints;
  choose_name_services();
  for (const auto& entry :
       tcp::resolver{io}.resolve(host, std::to_string(address.port), tcp::resolver::numeric_service, error))
    endpoints.push_back(entry.endpoint());
  // No UsageError, after which systemd would not try again: the name may only be unknown this early in a boot.
  if (endpoints.empty()) {
    throw SetupError{"cannot listen on the address '" + address.host + "': " + error.message(),
                     "give an IP address and a port, such as 0.0.0.0:7447"};
  }
  std::stable_partition(endpoints.begin(), endpoints.end(),
                        [](const auto& endpoint) { return endpoint.address().is_v4(); });
  return endpoints;
}

tcp::acceptor listen_at(asio::io_context& io, const tcp::endpoint& endpoint) {
  tcp::acceptor acceptor{io, endpoint.protocol()};
  ::fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
  acceptor.set_option(asio::socket_base::reuse_address{true});
  if (endpoint.address().is_v6()) acceptor.set_option(asio::ip::v6_only{false});
  acceptor.bind(endpoint);
  acceptor.listen();
  return acceptor;
}

int socket_option(const File& socket, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return ::getsockopt(socket.descriptor(), SOL_SOCKET, name, &value, &size) == 0 ? value : 0;
}

}  // namespace

tcp::acceptor listening_socket(asio::io_context& io, const NetworkAddress& address) {
  std::error_code error;
  for (const auto& endpoint : local_endpoints(io, address)) {
    try {
      return listen_at(io, endpoint);
    } catch (const std::system_error& failure) {
      error = failure.code();
      if (error == asio::error::address_in_use) break;
    }
  }
  throw SetupError{"cannot listen on " + address.text() + ": " + error.message(),
                   error == asio::error::address_in_use ? "stop the program that has that port, or choose another"
                                                        : "choose an address of this device, and a free port"};
}

tcp::acceptor listening_socket(asio::io_context& io, File socket) {
  const int family = socket_option(socket, SO_DOMAIN);
  if ((family != AF_INET && family != AF_INET6) || socket_option(socket, SO_TYPE) != SOCK_STREAM ||
      socket_option(socket, SO_ACCEPTCONN) == 0) {
    throw SetupError{"the socket that was passed in is not a listening TCP socket",
                     "give the socket unit ListenStream=PORT and Accept=no"};
  }
  ::fcntl(socket.descriptor(), F_SETFD, FD_CLOEXEC);
  return {io, family == AF_INET ? tcp::v4() : tcp::v6(), socket.release()};
}

}  // namespace sonde
