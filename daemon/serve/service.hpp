#pragma once

#include "common/base/file.hpp"
#include "common/link/trust.hpp"
#include "common/options/values.hpp"
#include "daemon/serve/server.hpp"

namespace sonde {

// The ways in, and how patient the daemon is with them.
struct ServiceOptions {
  std::optional<NetworkAddress> listen;
  std::optional<NetworkAddress> connect;
  bool stdio = false;
  TrustOptions trust;
  ServerSettings server;
  std::function<void()> on_stopping = [] {};

  // The options refer to this object.
  void add_to(std::vector<Option>& options);
};

// Opens the ways in, and stops the event loop when it is time to exit: after SIGINT, SIGTERM or SIGHUP, or when the
// host of --stdio has gone.
class Service {
 public:
  Service(asio::io_context& io, const ServiceOptions& options, const Trust& trust, Backend& backend);
  ~Service();

  // With a socket that is listening already.
  void listen(File socket, const Trust& trust);
  // For --stdio.
  void serve_pipes(File input, File output);

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sonde
