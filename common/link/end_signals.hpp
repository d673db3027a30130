#pragma once

#include <csignal>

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

}  // namespace sonde
