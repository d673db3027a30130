#include "common/link/listener.hpp"

#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>

#include "common/link/listening_socket.hpp"
#include "common/link/socket_channel.hpp"

namespace sonde {

class Listener::Door : public std::enable_shared_from_this<Door> {
 public:
  Door(asio::io_context& io, asio::ip::tcp::acceptor acceptor, Handlers handlers)
      : acceptor_{std::move(acceptor)}, pause_{io}, handlers_{std::move(handlers)} {}

  void accept() {
    acceptor_.async_accept([this, self = shared_from_this()](std::error_code error, asio::ip::tcp::socket socket) {
      if (!acceptor_.is_open()) return;
      if (error) {
        pause_.expires_after(std::chrono::seconds{1});  // Out of descriptors: trying again at once would spin.
        return pause_.async_wait([this, self](auto) { accept(); });
      }
      accept();
      const auto peer = socket.remote_endpoint(error);
      handlers_.on_connection(
          {socket_channel(std::move(socket)), NetworkAddress{host_text(peer.address()), peer.port()}.text(), ""});
    });
  }

  void close() {
    std::error_code ignored;
    acceptor_.close(ignored);
    pause_.cancel();
  }

  NetworkAddress address() const {
    const auto local = acceptor_.local_endpoint();
    return {host_text(local.address()), local.port()};
  }

 private:
  asio::ip::tcp::acceptor acceptor_;
  asio::steady_timer pause_;
  Handlers handlers_;
};

Listener::Listener(asio::io_context& io, const NetworkAddress& address, Trust, std::size_t, Handlers handlers)
    : door_{std::make_shared<Door>(io, listening_socket(io, address), std::move(handlers))} {
  door_->accept();
}

Listener::Listener(asio::io_context& io, File socket, Trust, std::size_t, Handlers handlers)
    : door_{std::make_shared<Door>(io, listening_socket(io, std::move(socket)), std::move(handlers))} {
  door_->accept();
}

Listener::~Listener() { door_->close(); }

NetworkAddress Listener::address() const { return door_->address(); }

}  // namespace sonde
