#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <vector>

#include <asio/posix/stream_descriptor.hpp>

#include "common/link/channel.hpp"
#include "common/link/route.hpp"

namespace sonde {

// A shell command whose standard input and output are a channel. Its standard error goes to ours, made printable.
//
// It stays in our process group, where it can ask for a password on the terminal. So that it outlives Ctrl-C, which
// reaches that whole group, it ignores SIGINT, SIGHUP and SIGTERM, unless one is its `end_signal`.
class ExecChild : public std::enable_shared_from_this<ExecChild> {
 public:
  // `arguments` are the script's "$@". It gets `end_signal` if it outstays its channel, or if we are killed.
  static std::shared_ptr<ExecChild> start(asio::io_context& io, const std::string& script,
                                          const std::vector<std::string>& arguments, int end_signal);
  ExecChild(asio::io_context& io, int end_signal) : errors_{io}, end_signal_{end_signal} {}
  ExecChild(const ExecChild&) = delete;
  ExecChild& operator=(const ExecChild&) = delete;
  ~ExecChild() { end({}); }

  const std::shared_ptr<Channel>& channel() const { return channel_; }
  // "ended with status 1 after saying: ...". It waits a moment for the end, and is empty if there is nothing to tell.
  std::string fate();
  // Closes the channel, and returns when the command is gone. It may take `grace` to go by itself.
  void end(std::chrono::milliseconds grace);

 private:
  void await_errors();
  bool relay_errors();
  void relay_line();
  bool wait_for_exit(std::chrono::milliseconds time);

  std::shared_ptr<Channel> channel_;
  asio::posix::stream_descriptor errors_;
  int end_signal_;
  pid_t pid_ = 0;  // Until it is reaped.
  std::optional<int> status_;
  std::string line_;
  std::vector<std::string> last_lines_;
};

// Runs the shell command anew each time, and speaks over its standard input and output.
std::unique_ptr<Route> exec_route(asio::io_context& io, std::string command);

}  // namespace sonde
