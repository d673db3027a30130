#pragma once

#include <string>
#include <vector>

#include "common/link/route.hpp"
#include "common/link/trust.hpp"

namespace sonde {

// The device of a command, as the user names it.
struct Target {
  // HOST[:PORT], [IPv6]:PORT, ssh://[USER@]HOST[:PORT], exec:COMMAND, listen://ADDR:PORT or via:DIR/NAME
  std::string text;
  TrustOptions trust;
  // For the daemon that ssh:// starts: its own options, and a program that it runs and records.
  std::vector<std::string> daemon_options;
  std::vector<std::string> command;

  // The positional argument, --key and --insecure. They refer to this object.
  void add_to(std::vector<Option>& options);
  // --all, for a command that takes a COMMAND. It refers to this object too.
  Option all_option();
  // Throws UsageError if the parts do not fit together.
  std::unique_ptr<Route> route(asio::io_context& io) const;
};

}  // namespace sonde
