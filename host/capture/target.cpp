#include "host/capture/target.hpp"

#include "common/base/error.hpp"
#include "common/link/tcp_route.hpp"

namespace sonde {

void Target::add_to(std::vector<Option>& options) {
  options.push_back(text_option("target", "TARGET", "The device: HOST[:PORT]; the port is 7447 unless given", text,
                                Option::Count::required));
  trust.add_to(options);
}

std::unique_ptr<Route> Target::route(asio::io_context& io) const {
  const auto address =
      text.find('/') == std::string::npos && !text.starts_with("exec:") ? parse_address(text) : NetworkAddress{};
  if (address.host.empty()) throw UsageError{"'" + text + "' is not a target", "give HOST, HOST:PORT or [IPv6]:PORT"};
  if (!command.empty()) {
    throw UsageError{"a daemon that listens runs no commands", "give an ssh:// target, or leave out -- COMMAND"};
  }
  return tcp_route(io, address, trust.trust("sonde"),
                   "start the daemon there (sonded --listen 0.0.0.0:" + std::to_string(address.port) +
                       (trust.key_path().empty() ? " --insecure" : " --key FILE") + "), or check the port");
}

}  // namespace sonde
