#include "common/link/listener.hpp"

#include <algorithm>

#include <asio/io_context.hpp>

#include "common/link/admission.hpp"
#include "common/link/alarm.hpp"
#include "common/link/listening_socket.hpp"
#include "common/link/log_ration.hpp"
#include "common/link/plain_channel.hpp"
#include "common/link/socket_channel.hpp"
#include "common/link/tls_channel.hpp"

namespace sonde {
namespace {

// One holder of IPv6 addresses has a whole /64.
std::string network_of(const asio::ip::address& address) {
  if (!address.is_v6() || address.to_v6().is_v4_mapped()) return host_text(address);
  const auto bytes = address.to_v6().to_bytes();
  return to_hex(ByteView{bytes}.first(8));
}

std::string refusal_text(TlsChannel::Outcome outcome) {
  switch (outcome) {
    case TlsChannel::Outcome::wrong_key:
      return "it did not prove a key that this side has";
    case TlsChannel::Outcome::keyless:
      return "it has --insecure, and this side asks for a key";
    case TlsChannel::Outcome::foreign:
      return "it does not speak Sonde's TLS";
    default:
      return "it left during the handshake";
  }
}

}  // namespace

class Listener::Door : public std::enable_shared_from_this<Door> {
 public:
  Door(asio::io_context& io, asio::ip::tcp::acceptor acceptor, Trust trust, std::size_t most_handshakes,
       Handlers handlers)
      : io_{io},
        acceptor_{std::move(acceptor)},
        pause_{io},
        most_handshakes_{std::max<std::size_t>(most_handshakes, 1)},
        handlers_{std::move(handlers)} {
    if (!trust.keys.empty()) settings_ = std::make_shared<TlsSettings>(TlsSettings::Role::server, std::move(trust));
    acceptor_.non_blocking(true);
    // Or Asio would hide that error and wait for the next peer, holding the event loop (socket_ops::sync_accept).
    acceptor_.set_option(asio::socket_base::enable_connection_aborted{true});
  }

  // It waits first, since accept() lacks a descriptor even when nobody is there.
  void await_peer() {
    acceptor_.async_wait(asio::socket_base::wait_read, [this, self = shared_from_this()](std::error_code) {
      if (acceptor_.is_open()) accept();
    });
  }

  void close() {
    std::error_code ignored;
    acceptor_.close(ignored);
    pause_.cancel();
    while (!visitors_.empty()) dismiss(visitors_.front());
  }

  NetworkAddress address() const {
    const auto local = acceptor_.local_endpoint();
    return {host_text(local.address()), local.port()};
  }

 private:
  struct Visitor {
    std::string address;
    std::string network;
    std::shared_ptr<Channel> socket;
    std::shared_ptr<TlsChannel> tls;  // Until it is refused.
    Alarm deadline;
    bool waiting = true;
  };
  using Handle = std::shared_ptr<Visitor>;

  void accept() {
    std::error_code error;
    asio::ip::tcp::endpoint peer;
    asio::ip::tcp::socket socket{io_};
    acceptor_.accept(socket, peer, error);
    if (!error || error == asio::error::would_block || error == asio::error::connection_aborted) {
      await_peer();
      if (!error) admit(socket_channel(std::move(socket)), peer);
    } else if (error == asio::error::no_descriptors && !visitors_.empty()) {
      await_peer();
      make_room();
    } else {
      pause_.set(std::chrono::seconds{1}, [this] { await_peer(); });  // Trying again at once would spin.
      log("cannot take a connection: " + error.message());
    }
  }

  void admit(std::shared_ptr<Channel> socket, const asio::ip::tcp::endpoint& peer) {
    auto address = NetworkAddress{host_text(peer.address()), peer.port()}.text();
    if (!settings_) return handlers_.on_connection({plain_channel(std::move(socket)), std::move(address), ""});
    if (visitors_.size() == most_handshakes_) make_room();
    if (!acceptor_.is_open()) return;
    const auto visitor = visitors_.emplace_back(
        std::make_shared<Visitor>(Visitor{std::move(address), network_of(peer.address()), socket,
                                          std::make_shared<TlsChannel>(io_, settings_, socket), Alarm{io_}}));
    const auto self = shared_from_this();
    visitor->deadline.set(handshake_deadline,
                          [this, self, visitor] { turn_away(visitor, "it proved no key in time"); });
    // The channel keeps this handler, which must not keep the channel in turn.
    visitor->tls->shake_hands([this, self, weak = std::weak_ptr{visitor}](TlsChannel::Outcome outcome) {
      if (const auto shaken = weak.lock(); shaken && shaken->waiting) conclude(shaken, outcome);
    });
  }

  void conclude(const Handle& visitor, TlsChannel::Outcome outcome) {
    const auto tls = std::exchange(visitor->tls, nullptr);
    if (outcome == TlsChannel::Outcome::proved) {
      forget(visitor);
      return handlers_.on_connection({tls, visitor->address, tls->key_name()});
    }
    visitor->socket->finish();
    drain(visitor, 16);
    log("refused " + visitor->address + ": " + refusal_text(outcome));
  }

  // Closing with bytes unread would reset the connection, and the peer might never see its alert.
  void drain(const Handle& visitor, int reads) {
    visitor->socket->read_some(discarded_, [this, self = shared_from_this(), visitor, reads](auto error, std::size_t) {
      if (!visitor->waiting) return;
      if (error || reads == 1) return dismiss(visitor);
      drain(visitor, reads - 1);
    });
  }

  void make_room() {
    std::vector<Applicant> applicants;
    for (const auto& visitor : visitors_) {
      auto state = Applicant::State::refused;
      if (visitor->tls) state = visitor->tls->has_heard_peer() ? Applicant::State::talking : Applicant::State::silent;
      applicants.push_back({visitor->network, state, handshake_deadline - visitor->deadline.time_left()});
    }
    turn_away(Handle{visitors_[least_deserving(applicants)]}, "too many handshakes are under way");
  }

  void turn_away(const Handle& visitor, const std::string& reason) {
    dismiss(visitor);
    if (visitor->tls) log("refused " + visitor->address + ": " + reason);
  }

  void dismiss(const Handle& visitor) {
    visitor->socket->close();
    forget(Handle{visitor});
  }

  void forget(const Handle& visitor) {
    visitor->waiting = false;
    visitor->deadline.cancel();
    std::erase(visitors_, visitor);
  }

  void log(std::string text) {
    const auto line = ration_.admit(std::move(text), std::chrono::steady_clock::now());
    if (line && handlers_.on_refusal) handlers_.on_refusal(*line);
  }

  asio::io_context& io_;
  asio::ip::tcp::acceptor acceptor_;
  Alarm pause_;
  std::size_t most_handshakes_;
  Handlers handlers_;
  std::shared_ptr<TlsSettings> settings_;  // None with --insecure.
  std::vector<Handle> visitors_;           // Oldest first.
  std::array<std::uint8_t, 4096> discarded_{};
  LogRation ration_;
};

Listener::Listener(asio::io_context& io, const NetworkAddress& address, Trust trust, std::size_t most_handshakes,
                   Handlers handlers)
    : door_{std::make_shared<Door>(io, listening_socket(io, address), std::move(trust), most_handshakes,
                                   std::move(handlers))} {
  door_->await_peer();
}

Listener::Listener(asio::io_context& io, File socket, Trust trust, std::size_t most_handshakes, Handlers handlers)
    : door_{std::make_shared<Door>(io, listening_socket(io, std::move(socket)), std::move(trust), most_handshakes,
                                   std::move(handlers))} {
  door_->await_peer();
}

// NOLINTNEXTLINE(bugprone-exception-escape): cancelling a timer cannot fail.
Listener::~Listener() { door_->close(); }

NetworkAddress Listener::address() const { return door_->address(); }

}  // namespace sonde
