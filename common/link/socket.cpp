#include "common/link/socket.hpp"

#include <fcntl.h>
#ifdef __GLIBC__
#include <nss.h>
#endif

#include <algorithm>

#include <asio/io_context.hpp>
#include <asio/ip/v6_only.hpp>
#include <asio/write.hpp>

#include "common/base/error.hpp"

namespace sonde {
namespace {

// Left alone, the kernel would queue megabytes for a stalled host, outside the daemon's budget.
constexpr int send_buffer_bytes = 128 * 1024;

class SocketChannel final : public Channel {
 public:
  explicit SocketChannel(asio::ip::tcp::socket socket) : socket_{std::move(socket)} {
    std::error_code ignored;  // A peer that has gone shows in the first read.
    socket_.set_option(asio::ip::tcp::no_delay{true}, ignored);
    socket_.set_option(asio::socket_base::send_buffer_size{send_buffer_bytes}, ignored);
    ::fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);
  }

  void read_some(std::span<std::uint8_t> into, Done done) override {
    socket_.async_read_some(asio::buffer(into.data(), into.size()), std::move(done));
  }

  void write(ByteView bytes, Done done) override {
    // Unlike Asio's own condition, this one does not cut a write into pieces of 64 KiB.
    const auto all = [size = bytes.size()](const std::error_code& error, std::size_t) { return error ? 0 : size; };
    asio::async_write(socket_, asio::buffer(bytes.data(), bytes.size()), all, std::move(done));
  }

  void finish() override {
    std::error_code ignored;
    socket_.shutdown(asio::socket_base::shutdown_send, ignored);
  }

  void close() override {
    std::error_code ignored;
    socket_.close(ignored);
  }

 private:
  asio::ip::tcp::socket socket_;
};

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

std::shared_ptr<Channel> socket_channel(asio::ip::tcp::socket socket) {
  return std::make_shared<SocketChannel>(std::move(socket));
}

// A static glibc has these two built in. For any other in nsswitch.conf, it would load a library of the device, made
// for another glibc. musl knows no others.
void choose_name_services() {
#if defined(SONDE_STATIC) && defined(__GLIBC__)
  [[maybe_unused]] static const int once = ::__nss_configure_lookup("hosts", "files dns");
#endif
}

std::string host_text(const asio::ip::address& address) {
  if (!address.is_v6() || !address.to_v6().is_v4_mapped()) return address.to_string();
  return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).to_string();
}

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
