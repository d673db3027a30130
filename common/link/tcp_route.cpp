#include "common/link/tcp_route.hpp"

#include <asio/connect.hpp>
#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>

#include "common/link/socket_channel.hpp"

namespace sonde {
namespace {

// One try at looking the name up and connecting.
class TcpAttempt : public std::enable_shared_from_this<TcpAttempt> {
 public:
  TcpAttempt(asio::io_context& io, NetworkAddress address, std::string remedy_if_refused, Route::Handlers handlers)
      : address_{std::move(address)},
        remedy_if_refused_{std::move(remedy_if_refused)},
        handlers_{std::move(handlers)},
        resolver_{io},
        socket_{io},
        deadline_{io} {}

  void start() {
    deadline_.expires_after(std::chrono::seconds{10});
    deadline_.async_wait([this, self = shared_from_this()](std::error_code error) {
      if (!error && !over_) unreachable(asio::error::timed_out);
    });
    resolver_.async_resolve(address_.host, std::to_string(address_.port), asio::ip::tcp::resolver::numeric_service,
                            [this, self = shared_from_this()](std::error_code error, const auto& endpoints) {
                              if (over_) return;
                              if (!error) return connect(endpoints);
                              fail("cannot find the host '" + address_.host + "': " + error.message() +
                                   "; check the name, or give its address");
                            });
  }

  void give_up() {
    over_ = true;
    std::error_code ignored;
    socket_.close(ignored);
    resolver_.cancel();
    deadline_.cancel();
  }

 private:
  void connect(const asio::ip::tcp::resolver::results_type& endpoints) {
    asio::async_connect(socket_, endpoints, [this, self = shared_from_this()](std::error_code error, const auto&) {
      if (over_) return;
      if (error) return unreachable(error);
      auto channel = socket_channel(std::move(socket_));
      give_up();
      handlers_.on_connection({std::move(channel), address_.text(), ""});
    });
  }

  void unreachable(const std::error_code& error) {
    fail("cannot connect to " + address_.text() + ": " + error.message() + "; " +
         (error == asio::error::connection_refused ? remedy_if_refused_
                                                   : "check the address, the cable and any firewall"));
  }

  void fail(const std::string& reason) {
    give_up();
    handlers_.on_failure(reason, false);
  }

  NetworkAddress address_;
  std::string remedy_if_refused_;
  Route::Handlers handlers_;
  asio::ip::tcp::resolver resolver_;
  asio::ip::tcp::socket socket_;
  asio::steady_timer deadline_;
  bool over_ = false;
};

class TcpRoute final : public Route {
 public:
  TcpRoute(asio::io_context& io, NetworkAddress address, std::string remedy_if_refused)
      : io_{io}, address_{std::move(address)}, remedy_if_refused_{std::move(remedy_if_refused)} {}
  ~TcpRoute() override { give_up(); }

  std::string name() const override { return address_.text(); }

  void open(Handlers handlers) override {
    give_up();
    attempt_ = std::make_shared<TcpAttempt>(io_, address_, remedy_if_refused_, std::move(handlers));
    attempt_->start();
  }

 private:
  void give_up() {
    if (attempt_) attempt_->give_up();
  }

  asio::io_context& io_;
  NetworkAddress address_;
  std::string remedy_if_refused_;
  std::shared_ptr<TcpAttempt> attempt_;
};

}  // namespace

std::unique_ptr<Route> tcp_route(asio::io_context& io, NetworkAddress address, Trust, std::string remedy_if_refused) {
  return std::make_unique<TcpRoute>(io, std::move(address), std::move(remedy_if_refused));
}

}  // namespace sonde
