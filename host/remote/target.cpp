#include "host/remote/target.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "host/remote/dial_in.hpp"
#include "host/remote/exec.hpp"
#include "host/remote/ssh.hpp"

namespace sonde {
namespace {

UsageError not_a_target(const std::string& text) {
  return {"'" + printable(text) + "' is not a target",
          "give HOST, HOST:PORT, [IPv6]:PORT, ssh://[USER@]HOST[:PORT] or exec:COMMAND, or for a device that dials out "
          "listen://ADDR:PORT or via:DIR/NAME"};
}

}  // namespace

void Target::add_to(std::vector<Option>& options) {
  options.push_back(
      text_option("target", "TARGET",
                  "The device: HOST[:PORT] (7447 unless given), ssh://[USER@]HOST[:PORT] or exec:COMMAND; "
                  "if it dials out, listen://ADDR:PORT, or via:DIR/NAME while 'sonde listen' records into DIR",
                  text, Option::Count::required));
  trust.add_to(options);
}

Option Target::all_option() {
  return {"--all", "", "While a COMMAND after -- runs over ssh://, take in the whole device and not just it",
          [this](const std::string&) { daemon_options.emplace_back("--all"); }};
}

std::unique_ptr<Route> Target::route(asio::io_context& io) const {
  const bool is_ssh = text.starts_with("ssh://");
  const bool is_exec = text.starts_with("exec:");
  // --insecure is true enough of a pipe, but a key would promise what it does not do.
  if ((is_ssh || is_exec) && !trust.key_path().empty()) {
    throw UsageError{"ssh:// and exec: targets use no key of ours", "leave out --key"};
  }
  if (is_ssh) {
    std::vector<std::string> arguments{"--stdio"};
    arguments.insert(arguments.end(), daemon_options.begin(), daemon_options.end());
    if (!command.empty()) arguments.emplace_back("--");
    arguments.insert(arguments.end(), command.begin(), command.end());
    return ssh_route(io, text, arguments);
  }
  if (!command.empty()) {
    throw UsageError{"only the daemon of an ssh:// target runs a command",
                     is_exec ? "put it into the target: 'exec:... sonded --stdio -- COMMAND'"
                             : "give such a target, or leave out -- COMMAND"};
  }
  if (is_exec) {
    const auto script = trim(std::string_view{text}.substr(text.find(':') + 1));
    if (script.empty()) throw not_a_target(text);
    return exec_route(io, std::string{script});
  }
  if (text.starts_with("listen://")) {
    return listen_route(io, parse_address(text.substr(text.find("//") + 2)), trust.trust("sonde"));
  }
  // Without a slash, it is a host named "via".
  if (const auto slash = text.rfind('/'); text.starts_with("via:") && slash != std::string::npos) {
    if (!trust.key_path().empty()) throw UsageError{"a via: target has the listener's key", "leave out --key"};
    const auto folder = text.substr(0, slash).substr(text.find(':') + 1);
    if (folder.empty() || text.ends_with('/')) throw not_a_target(text);
    return relay_route(io, folder, text.substr(slash + 1));
  }
  const auto address = text.find_first_of("/@") == std::string::npos ? parse_address(text) : NetworkAddress{};
  if (address.host.empty()) throw not_a_target(text);
  return tcp_route(io, address, trust.trust("sonde"),
                   "start the daemon there (sonded --listen 0.0.0.0:" + std::to_string(address.port) +
                       (trust.key_path().empty() ? " --insecure" : " --key FILE") + "), or check the port");
}

}  // namespace sonde
