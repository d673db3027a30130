#pragma once

#include <chrono>
#include <csignal>
#include <functional>
#include <optional>

#include <asio/io_context.hpp>
#include <asio/signal_set.hpp>

namespace sonde {

// The signals that ask a program to end: SIGINT, SIGTERM and, unless it runs under nohup, SIGHUP.
class EndSignals : public asio::signal_set {
 public:
  explicit EndSignals(asio::io_context& io) : asio::signal_set{io, SIGINT, SIGTERM} {
    // Asio puts its handler in the place of whatever was there.
    struct sigaction before {};
    ::sigaction(SIGHUP, nullptr, &before);
    if (before.sa_handler != SIG_IGN) add(SIGHUP);
  }
};

// The user's SIGINT, SIGTERM or SIGHUP. The first asks for a proper end, and a later one insists.
class Interrupts {
 public:
  Interrupts(asio::io_context& io, std::function<void(bool insists)> handler)
      : signals_{io}, handler_{std::move(handler)} {
    await();
  }

 private:
  void await() {
    signals_.async_wait([this](const std::error_code& error, int) {
      if (error) return;
      await();
      const auto now = std::chrono::steady_clock::now();
      if (!first_) {
        first_ = now;
        return handler_(false);
      }
      // `timeout` signals both the process and its group, which is one request and not two.
      if (now - *first_ > std::chrono::milliseconds{200}) handler_(true);
    });
  }

  EndSignals signals_;
  std::function<void(bool)> handler_;
  std::optional<std::chrono::steady_clock::time_point> first_;
};

}  // namespace sonde
