#include "daemon/serve/caller.hpp"

#include <utility>

#include "daemon/sources/log.hpp"

namespace sonde {

Caller::Caller(asio::io_context& io, std::unique_ptr<Route> route, Server& server)
    : route_{std::move(route)}, server_{server}, pause_{io} {
  log_line("calling " + route_->name());
  call();
}

void Caller::stop() {
  route_.reset();
  pause_.cancel();
}

void Caller::call() {
  const auto on_close = [this](const std::string& reason, bool recorded) {
    if (recorded) {
      back_off_.reset();
      last_reason_ = reason;
    }
    call_later(reason);
  };
  route_->open({[this, on_close](const Connection& connection) { server_.admit(connection, on_close); },
                [this](const std::string& reason, bool) { call_later(reason); }});
}

// A host may be away for weeks, so the log hears only of changes.
void Caller::call_later(const std::string& reason) {
  if (!route_) return;
  if (std::exchange(last_reason_, reason) != reason) log_line("warning: " + reason + " (sonded keeps calling)");
  pause_.set(back_off_.next(), [this] { call(); });
}

}  // namespace sonde
