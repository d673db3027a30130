#include "daemon/serve/service.hpp"

#include <asio/io_context.hpp>

#include "common/base/error.hpp"
#include "common/link/channel.hpp"
#include "common/link/end_signals.hpp"
#include "common/link/link.hpp"
#include "common/link/listener.hpp"
#include "common/link/route.hpp"
#include "common/options/values.hpp"
#include "daemon/serve/caller.hpp"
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
    caller_.emplace(io_, tcp_route(io_, host, trust, "start 'sonde listen' there, or check the port"), server_);
  }

  void serve_pipes(File input, File output) {
    server_.admit({pipe_channel(io_, std::move(input), std::move(output)), "the other end of the pipe", ""},
                  [this](const std::string&, bool) { shut_down(); });
  }

 private:
  void shut_down() {
    if (std::exchange(shutting_down_, true)) return;
    on_stopping_();
    listeners_.clear();
    if (caller_) caller_->stop();
    server_.shut_down([this] { backend_.shut_down([this] { io_.stop(); }); });
  }

  asio::io_context& io_;
  Backend& backend_;
  std::function<void(const std::string&)> on_status_;
  std::function<void()> on_stopping_;
  EndSignals signals_{io_};
  Server server_;
  std::list<Listener> listeners_;
  std::optional<Caller> caller_;
  bool shutting_down_ = false;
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
