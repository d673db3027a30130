#include "common/link/route.hpp"

#include <fcntl.h>

#include <asio/io_context.hpp>

#include "common/link/alarm.hpp"
#include "common/link/listener.hpp"
#include "common/link/socket.hpp"
#include "common/link/tls.hpp"

namespace sonde {
namespace {

constexpr std::chrono::seconds connect_deadline{10};  // For each of a name's addresses.

struct Destination {
  NetworkAddress address;
  std::shared_ptr<TlsSettings> settings;  // None with --insecure.
  std::string remedy_if_refused;
  bool asked_for_key = false;  // On the last connection, which was plain.
};

// One try at looking the name up, connecting and proving the key.
class TcpAttempt : public std::enable_shared_from_this<TcpAttempt> {
 public:
  TcpAttempt(asio::io_context& io, std::shared_ptr<Destination> destination, Route::Handlers handlers)
      : io_{io},
        to_{std::move(destination)},
        name_{to_->address.text()},
        handlers_{std::move(handlers)},
        resolver_{io},
        socket_{io},
        deadline_{io} {}

  void start() {
    if (std::exchange(to_->asked_for_key, false)) {
      return after({}, [this] {
        fail("cannot talk to " + name_ + ": " + make_error_code(LinkError::peer_has_key).message(), true);
      });
    }
    choose_name_services();
    // The resolver has its own deadlines, in resolv.conf.
    resolver_.async_resolve(to_->address.host, std::to_string(to_->address.port),
                            asio::ip::tcp::resolver::numeric_service,
                            [this, self = shared_from_this()](std::error_code error, const auto& endpoints) {
                              if (over_) return;
                              if (!error) return connect(endpoints.begin());
                              fail("cannot find the host '" + to_->address.host + "': " + error.message() +
                                       "; check the name, or give its address",
                                   false);
                            });
  }

  void give_up() {
    over_ = true;
    std::error_code ignored;
    socket_.close(ignored);
    resolver_.cancel();
    deadline_.cancel();
    if (const auto tls = std::exchange(tls_, nullptr)) tls->close();
  }

 private:
  using Endpoints = asio::ip::tcp::resolver::results_type::const_iterator;

  void after(std::chrono::seconds time, std::function<void()> act) {
    deadline_.set(time, [self = shared_from_this(), act = std::move(act)] { act(); });
  }

  void connect(const Endpoints& next) {
    std::error_code ignored;
    socket_.close(ignored);
    after(connect_deadline, [this] {
      std::error_code unused;
      socket_.close(unused);
    });
    socket_.async_connect(next->endpoint(), [this, self = shared_from_this(), next](std::error_code error) {
      if (over_) return;
      if (!error && socket_.is_open()) return shake_hands();
      if (!error || error == asio::error::operation_aborted) error = asio::error::timed_out;
      refused_ = refused_ || error == asio::error::connection_refused;
      if (std::next(next) != Endpoints{}) return connect(std::next(next));
      if (refused_) error = asio::error::connection_refused;  // It says more than a missing route to another address.
      fail("cannot connect to " + name_ + ": " + error.message() + "; " +
               (refused_ ? to_->remedy_if_refused : "check the address, the cable and any firewall"),
           false);
    });
    ::fcntl(socket_.native_handle(), F_SETFD, FD_CLOEXEC);
  }

  void shake_hands() {
    auto socket = socket_channel(std::move(socket_));
    if (!to_->settings) return succeed(plain_channel(std::move(socket), [to = to_] { to->asked_for_key = true; }));
    after(handshake_deadline,
          [this] { fail(name_ + " did not finish the TLS handshake in time; check the port and the link", false); });
    tls_ = std::make_shared<TlsChannel>(io_, to_->settings, std::move(socket));
    tls_->shake_hands([this, weak = weak_from_this()](TlsChannel::Outcome outcome) {
      if (const auto self = weak.lock(); self && !over_) conclude(outcome);
    });
  }

  void conclude(TlsChannel::Outcome outcome) {
    switch (outcome) {
      case TlsChannel::Outcome::proved:
        return succeed(std::exchange(tls_, nullptr));
      case TlsChannel::Outcome::cut:
        return fail(name_ + " closed the connection during the TLS handshake; check the port and the link", false);
      case TlsChannel::Outcome::wrong_key:
        return fail(name_ + " does not accept this key; give both sides the same --key FILE", true);
      case TlsChannel::Outcome::keyless:
        return fail(name_ + " runs with --insecure, and proves no key; give both sides the same --key FILE", true);
      case TlsChannel::Outcome::foreign:
        return fail(name_ + " does not speak Sonde's protocol; check the port", true);
    }
  }

  void succeed(std::shared_ptr<Channel> channel) {
    give_up();
    std::exchange(handlers_, {}).on_connection({std::move(channel), name_, ""});
  }

  void fail(const std::string& reason, bool lasting) {
    give_up();
    std::exchange(handlers_, {}).on_failure(reason, lasting);
  }

  asio::io_context& io_;
  std::shared_ptr<Destination> to_;
  std::string name_;
  Route::Handlers handlers_;
  asio::ip::tcp::resolver resolver_;
  asio::ip::tcp::socket socket_;
  Alarm deadline_;
  std::shared_ptr<TlsChannel> tls_;
  bool refused_ = false;
  bool over_ = false;
};

class TcpRoute final : public Route {
 public:
  TcpRoute(asio::io_context& io, Destination destination)
      : io_{io}, to_{std::make_shared<Destination>(std::move(destination))} {}
  // NOLINTNEXTLINE(bugprone-exception-escape): cancelling a timer cannot fail.
  ~TcpRoute() override { give_up(); }

  std::string name() const override { return to_->address.text(); }

  void open(Handlers handlers) override {
    give_up();
    attempt_ = std::make_shared<TcpAttempt>(io_, to_, std::move(handlers));
    attempt_->start();
  }

 private:
  void give_up() {
    if (attempt_) attempt_->give_up();
  }

  asio::io_context& io_;
  std::shared_ptr<Destination> to_;
  std::shared_ptr<TcpAttempt> attempt_;
};

}  // namespace

std::unique_ptr<Route> tcp_route(asio::io_context& io, NetworkAddress address, Trust trust,
                                 std::string remedy_if_refused) {
  auto settings =
      trust.keys.empty() ? nullptr : std::make_shared<TlsSettings>(TlsSettings::Role::client, std::move(trust));
  return std::make_unique<TcpRoute>(io,
                                    Destination{std::move(address), std::move(settings), std::move(remedy_if_refused)});
}

}  // namespace sonde
