#include "daemon/serve/service.hpp"

#include <asio/io_context.hpp>

#include "common/base/error.hpp"
#include "common/link/end_signals.hpp"
#include "common/link/listener.hpp"
#include "common/link/route.hpp"
#include "daemon/sources/log.hpp"

namespace sonde {
namespace {

constexpr std::size_t most_handshakes = 16;

NetworkAddress parse_host_address(const std::string& text) {
  auto address = parse_address(text);
  if (address.host.empty() || address.port == 0)
    throw UsageError{"--connect cannot be '" + text + "'", "give HOST:PORT"};
  return address;
}

// Nothing can take the place of a pipe, so it is given the time that a host would have had to return.
ServerSettings settings_for(const ServiceOptions& options) {
  if (!options.stdio) return options.server;
  return {.abandon_after = {},
          .link_timeout = std::max(options.server.abandon_after, options.server.link_timeout),
          .logs = false};
}

// Keeps calling a host that cannot call us, and hands each connection to the server. The host may ask for more.
class Dialer {
 public:
  Dialer(asio::io_context& io, const NetworkAddress& host, const Trust& trust, Server& server)
      : server_{server}, state_{Dialling{route_to(io, host, trust), route_to(io, host, trust), Alarm{io}}} {
    log_line("calling " + host.text());
    call();
  }

  // No more calls. The present connections stay.
  void stop() { state_.reset(); }

 private:
  struct Dialling {
    std::unique_ptr<Route> route;
    std::unique_ptr<Route> call_back_route;
    Alarm pause;
    std::vector<std::string> tokens{};  // Of the call-backs that are due. The first is under way.
  };

  static std::unique_ptr<Route> route_to(asio::io_context& io, const NetworkAddress& host, const Trust& trust) {
    return tcp_route(io, host, trust, "start 'sonde listen' there, or check the port");
  }

  void call() {
    const auto on_close = [this](const std::string& reason, bool was_used) {
      if (was_used) {
        back_off_.reset();
        last_reason_ = reason;
      }
      call_later(reason);
    };
    const ConnectionOwner owner{on_close, [this](const std::string& token) { queue_call_back(token); }};
    state_->route->open({[this, owner](const Connection& connection) { server_.admit(connection, owner); },
                         [this](const std::string& reason, bool) { call_later(reason); }});
  }

  // A host may be away for weeks, so the log hears only of changes.
  void call_later(const std::string& reason) {
    if (!state_) return;
    if (std::exchange(last_reason_, reason) != reason) log_line("warning: " + reason + " (sonded keeps calling)");
    state_->pause.set(back_off_.next(), [this] { call(); });
  }

  void queue_call_back(const std::string& token) {
    if (!state_ || state_->tokens.size() == Server::most_clients || token.size() > wire::CallBack::longest_token)
      return;
    state_->tokens.push_back(token);
    if (state_->tokens.size() == 1) call_back();
  }

  // Each has one attempt: if that fails, so will the first connection, and the host asks again on the next.
  void call_back() {
    const auto go_on = [this] {
      state_->tokens.erase(state_->tokens.begin());
      if (!state_->tokens.empty()) call_back();
    };
    const auto on_connection = [this, go_on](const Connection& connection) {
      server_.admit(connection, {.call_back_token = state_->tokens.front()});
      go_on();
    };
    state_->call_back_route->open({on_connection, [go_on](const std::string&, bool) { go_on(); }});
  }

  Server& server_;
  std::optional<Dialling> state_;
  BackOff back_off_{std::chrono::seconds{30}};
  std::string last_reason_;
};

}  // namespace

void ServiceOptions::add_to(std::vector<Option>& options) {
  using Value = const std::string&;
  using std::chrono::seconds;
  options.insert(
      options.end(),
      {{"--listen", "ADDR:PORT", "Serve 'sonde record' here", [this](Value text) { listen = parse_address(text); }},
       {"--connect", "HOST:PORT", "Call 'sonde listen' there, and keep calling",
        [this](Value text) { connect = parse_host_address(text); }},
       flag_option("--stdio", "Serve one host over standard input and output", stdio),
       {"--abandon-after", "SECONDS", "How long a recording waits for its host to return (600)",
        [this](Value time) { server.abandon_after = parse_time("--abandon-after", time, seconds{0}); }},
       link_timeout_option(server.link_timeout)});
  trust.add_to(options);
}

class Service::Parts {
 public:
  Parts(asio::io_context& io, const ServiceOptions& options, Backend& backend)
      : io_{io},
        backend_{backend},
        on_status_{options.server.on_status},
        on_stopping_{options.on_stopping},
        server_{io, settings_for(options), backend} {
    signals_.async_wait([this](const std::error_code& error, int) {
      if (!error) shut_down();
    });
  }

  // `where` is an address or a socket.
  void listen(auto where, const Trust& trust) {
    const Listener::Handlers handlers{[this](const Connection& connection) { server_.admit(connection); }, log_line};
    const auto& listener = listeners_.emplace_back(io_, std::move(where), trust, most_handshakes, handlers);
    const auto status = "listening on " + listener.address().text();
    log_line(status);
    on_status_(status);
  }

  void call(const NetworkAddress& host, const Trust& trust) {
    on_status_("calling " + host.text());
    dialer_.emplace(io_, host, trust, server_);
  }

  void serve_pipes(File input, File output) {
    server_.admit({pipe_channel(io_, std::move(input), std::move(output)), "the other end of the pipe", ""},
                  {[this](const std::string&, bool) { shut_down(); }});
  }

 private:
  void shut_down() {
    if (!server_.is_serving()) return;
    on_stopping_();
    listeners_.clear();
    if (dialer_) dialer_->stop();
    const auto one_done = [this, left = std::make_shared<int>(2)] {
      if (--*left == 0) io_.stop();
    };
    backend_.shut_down(one_done);  // First, or a flight recorder that a recording had paused would start again.
    server_.shut_down(one_done);
  }

  asio::io_context& io_;
  Backend& backend_;
  std::function<void(const std::string&)> on_status_;
  std::function<void()> on_stopping_;
  EndSignals signals_{io_};
  Server server_;
  std::list<Listener> listeners_;
  std::optional<Dialer> dialer_;
};

Service::Service(asio::io_context& io, const ServiceOptions& options, const Trust& trust, Backend& backend)
    : parts_{std::make_unique<Parts>(io, options, backend)} {
  if (options.listen) parts_->listen(*options.listen, trust);
  if (options.connect) parts_->call(*options.connect, trust);
}

Service::~Service() = default;

void Service::listen(File socket, const Trust& trust) { parts_->listen(std::move(socket), trust); }

void Service::serve_pipes(File input, File output) { parts_->serve_pipes(std::move(input), std::move(output)); }

}  // namespace sonde
