#include "daemon/serve/service_manager.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>

#include "common/base/error.hpp"
#include "daemon/sources/log.hpp"

namespace sonde {
namespace {

std::string take_variable(const char* name) {
  const char* found = std::getenv(name);
  std::string value = found != nullptr ? found : "";
  ::unsetenv(name);
  return value;
}

bool is_own_pid(std::string_view text) { return parse_number<pid_t>(text) == ::getpid(); }

std::vector<File> passed_sockets() {
  constexpr int first = 3;
  const auto count = take_variable("LISTEN_FDS");
  take_variable("LISTEN_FDNAMES");
  std::vector<File> sockets;
  if (!is_own_pid(take_variable("LISTEN_PID"))) return sockets;
  for (int index = 0; index < parse_number<int>(count).value_or(0); ++index) {
    if (::fcntl(first + index, F_SETFD, FD_CLOEXEC) != 0) {
      throw SetupError{"LISTEN_FDS is " + count + ", but descriptor " + std::to_string(first + index) + " is not open",
                       "let the service manager start sonded itself"};
    }
    sockets.emplace_back(first + index);
  }
  return sockets;
}

std::chrono::microseconds watchdog_time() {
  constexpr std::uint64_t longest_us = 86'400'000'000;  // Feeding more often than asked does no harm.
  const auto time_us = parse_number<std::uint64_t>(take_variable("WATCHDOG_USEC")).value_or(0);
  const auto pid = take_variable("WATCHDOG_PID");
  return std::chrono::microseconds{pid.empty() || is_own_pid(pid) ? std::min(time_us, longest_us) : 0};
}

}  // namespace

ServiceManager::ServiceManager()
    : address_{take_variable("NOTIFY_SOCKET")}, watchdog_{watchdog_time()}, sockets_{passed_sockets()} {
  if (address_.empty()) return;
  if ((!address_.starts_with('/') && !address_.starts_with('@')) || address_.size() >= sizeof sockaddr_un::sun_path) {
    log_line("warning: NOTIFY_SOCKET is '" + address_ + "', which is no Unix socket, so it will be told nothing");
    return;
  }
  if (address_.starts_with('@')) address_.front() = '\0';
  socket_ = File{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  // A manager that is busy with the boot must get READY, and one that is stuck must not hold us for ever.
  const timeval patience{.tv_sec = 10, .tv_usec = 0};
  ::setsockopt(socket_.descriptor(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

void ServiceManager::status(std::string_view text) const {
  constexpr std::size_t longest = 500;  // systemd drops a message of over 4096 bytes, and an escape takes four.
  send("STATUS=" + printable(text.substr(0, longest)));
}

std::unique_ptr<Alarm> ServiceManager::feed_watchdog(asio::io_context& io) const {
  if (!socket_ || watchdog_.count() == 0) return nullptr;
  auto next_feeding = std::make_unique<Alarm>(io);
  feed(*next_feeding);
  return next_feeding;
}

void ServiceManager::feed(Alarm& next) const {
  send("WATCHDOG=1");
  // Not the usual half: this leaves three quarters of the time for a slow step that holds the loop.
  next.set(std::chrono::ceil<std::chrono::milliseconds>(watchdog_ / 4), [this, &next] { feed(next); });
}

// Addressed each time, since the manager's socket may be a new one after `systemctl daemon-reexec`.
void ServiceManager::send(std::string_view message) const {
  if (!socket_) return;
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  address_.copy(address.sun_path, address_.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + address_.size());
  const auto* const to = reinterpret_cast<const sockaddr*>(&address);
  while (::sendto(socket_.descriptor(), message.data(), message.size(), MSG_NOSIGNAL, to, size) < 0) {
    const int error = errno;
    if (error != EINTR) return log_line("warning: cannot tell the service manager: " + error_text(error));
  }
}

}  // namespace sonde
