#include "common/link/listener.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include <asio/io_context.hpp>

#include "common/link/alarm.hpp"
#include "common/link/rate_limit.hpp"
#include "common/link/socket.hpp"
#include "common/link/tls.hpp"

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

class Listener::Acceptor : public std::enable_shared_from_this<Acceptor> {
 public:
  Acceptor(asio::io_context& io, asio::ip::tcp::acceptor socket, Trust trust, std::size_t most_handshakes,
           Handlers handlers)
      : io_{io},
        socket_{std::move(socket)},
        pause_{io},
        most_handshakes_{std::max<std::size_t>(most_handshakes, 1)},
        handlers_{std::move(handlers)} {
    if (!trust.keys.empty()) settings_ = std::make_shared<TlsSettings>(TlsSettings::Role::server, std::move(trust));
    socket_.non_blocking(true);
    // Or Asio would hide that error and wait for the next peer, holding the event loop (socket_ops::sync_accept).
    socket_.set_option(asio::socket_base::enable_connection_aborted{true});
  }

  // It waits first, since accept() lacks a descriptor even when nobody is there.
  void await_peer() {
    socket_.async_wait(asio::socket_base::wait_read, [this, self = shared_from_this()](std::error_code) {
      if (socket_.is_open()) accept();
    });
  }

  void close() {
    std::error_code ignored;
    socket_.close(ignored);
    pause_.cancel();
    while (!handshakes_.empty()) disconnect(handshakes_.front());
  }

  NetworkAddress address() const {
    const auto local = socket_.local_endpoint();
    return {host_text(local.address()), local.port()};
  }

 private:
  struct Handshake {
    std::string address;
    std::string network;
    std::shared_ptr<Channel> socket;
    std::shared_ptr<TlsChannel> tls;  // Until it is refused.
    Alarm deadline;
    bool waiting = true;
  };
  using Handle = std::shared_ptr<Handshake>;

  void accept() {
    std::error_code error;
    asio::ip::tcp::endpoint peer;
    asio::ip::tcp::socket socket{io_};
    socket_.accept(socket, peer, error);
    if (!error || error == asio::error::would_block || error == asio::error::connection_aborted) {
      await_peer();
      if (!error) admit(socket_channel(std::move(socket)), peer);
    } else if (error == asio::error::no_descriptors && !handshakes_.empty()) {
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
    if (handshakes_.size() == most_handshakes_) make_room();
    if (!socket_.is_open()) return;
    const auto handshake = handshakes_.emplace_back(
        std::make_shared<Handshake>(Handshake{std::move(address), network_of(peer.address()), socket,
                                              std::make_shared<TlsChannel>(io_, settings_, socket), Alarm{io_}}));
    const auto self = shared_from_this();
    handshake->deadline.set(handshake_deadline,
                            [this, self, handshake] { refuse(handshake, "it proved no key in time"); });
    // The channel keeps this handler, which must not keep the channel in turn.
    handshake->tls->shake_hands([this, self, weak = std::weak_ptr{handshake}](TlsChannel::Outcome outcome) {
      if (const auto shaken = weak.lock(); shaken && shaken->waiting) conclude(shaken, outcome);
    });
  }

  void conclude(const Handle& handshake, TlsChannel::Outcome outcome) {
    const auto tls = std::exchange(handshake->tls, nullptr);
    if (outcome == TlsChannel::Outcome::proved) {
      forget(handshake);
      return handlers_.on_connection({tls, handshake->address, tls->key_name()});
    }
    handshake->socket->finish();
    drain(handshake, 16);
    log("refused " + handshake->address + ": " + refusal_text(outcome));
  }

  // Closing with bytes unread would reset the connection, and the peer might never see its alert.
  void drain(const Handle& handshake, int reads) {
    handshake->socket->read_some(discarded_,
                                 [this, self = shared_from_this(), handshake, reads](auto error, std::size_t) {
                                   if (!handshake->waiting) return;
                                   if (error || reads == 1) return disconnect(handshake);
                                   drain(handshake, reads - 1);
                                 });
  }

  void make_room() {
    std::vector<UnprovedPeer> peers;
    for (const auto& handshake : handshakes_) {
      auto state = UnprovedPeer::State::refused;
      if (handshake->tls)
        state = handshake->tls->has_heard_peer() ? UnprovedPeer::State::talking : UnprovedPeer::State::silent;
      peers.push_back({handshake->network, state, handshake_deadline - handshake->deadline.time_left()});
    }
    refuse(Handle{handshakes_[peer_to_evict(peers)]}, "too many handshakes are under way");
  }

  void refuse(const Handle& handshake, const std::string& reason) {
    disconnect(handshake);
    if (handshake->tls) log("refused " + handshake->address + ": " + reason);
  }

  void disconnect(const Handle& handshake) {
    handshake->socket->close();
    forget(Handle{handshake});
  }

  void forget(const Handle& handshake) {
    handshake->waiting = false;
    handshake->deadline.cancel();
    std::erase(handshakes_, handshake);
  }

  void log(std::string text) {
    const auto line = log_limit_.admit(std::move(text), std::chrono::steady_clock::now());
    if (line && handlers_.on_refusal) handlers_.on_refusal(*line);
  }

  asio::io_context& io_;
  asio::ip::tcp::acceptor socket_;
  Alarm pause_;
  std::size_t most_handshakes_;
  Handlers handlers_;
  std::shared_ptr<TlsSettings> settings_;  // None with --insecure.
  std::vector<Handle> handshakes_;         // Oldest first.
  std::array<std::uint8_t, 4096> discarded_{};
  LogRateLimit log_limit_;
};

Listener::Listener(asio::io_context& io, const NetworkAddress& address, Trust trust, std::size_t most_handshakes,
                   Handlers handlers)
    : acceptor_{std::make_shared<Acceptor>(io, listening_socket(io, address), std::move(trust), most_handshakes,
                                           std::move(handlers))} {
  acceptor_->await_peer();
}

Listener::Listener(asio::io_context& io, File socket, Trust trust, std::size_t most_handshakes, Handlers handlers)
    : acceptor_{std::make_shared<Acceptor>(io, listening_socket(io, std::move(socket)), std::move(trust),
                                           most_handshakes, std::move(handlers))} {
  acceptor_->await_peer();
}

// NOLINTNEXTLINE(bugprone-exception-escape): cancelling a timer cannot fail.
Listener::~Listener() { acceptor_->close(); }

NetworkAddress Listener::address() const { return acceptor_->address(); }

std::size_t peer_to_evict(std::span<const UnprovedPeer> peers) {
  std::map<std::string_view, std::size_t> crowds;
  for (const auto& peer : peers) ++crowds[peer.network];
  const auto blame = [&](const UnprovedPeer& peer) {
    const bool silent = peer.state == UnprovedPeer::State::silent;
    return std::tuple{peer.state == UnprovedPeer::State::refused, silent && peer.age >= std::chrono::seconds{1},
                      crowds[peer.network], silent};
  };
  return static_cast<std::size_t>(std::ranges::max_element(peers, {}, blame) - peers.begin());
}

}  // namespace sonde
