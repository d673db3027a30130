#include "daemon/capture/workload.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include <asio/io_context.hpp>
#include <asio/signal_set.hpp>

#include "common/base/error.hpp"

namespace sonde {
namespace {

// The gate closes on a successful exec; after a failed one it carries errno.
[[noreturn]] void wait_then_exec(const File& gate, std::vector<std::string>& arguments) {
  std::vector<char*> pointers(arguments.size() + 1);
  for (std::size_t i = 0; i < arguments.size(); ++i) pointers[i] = arguments[i].data();
  std::array<std::uint8_t, 1> byte{};
  if (gate.read_some(byte) == 1) {
    std::signal(SIGPIPE, SIG_DFL);
    std::signal(SIGXFSZ, SIG_DFL);
    ::execvp(pointers[0], pointers.data());
    byte[0] = static_cast<std::uint8_t>(errno);
    static_cast<void>(gate.write_all(byte));
  }
  ::_exit(127);
}

}  // namespace

Workload::Workload(std::vector<std::string> arguments, bool keep_stdout_clean, bool whole_device)
    : arguments_{std::move(arguments)}, whole_device_{whole_device} {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw system_failure("create a socket pair", errno);
  gate_ = File{ends[0]};
  const File childs_end{ends[1]};
  pid_ = ::fork();
  if (pid_ < 0) throw system_failure("start a process", errno);
  if (pid_ > 0) return;
  gate_ = {};
  if (keep_stdout_clean) ::dup2(STDERR_FILENO, STDOUT_FILENO);
  wait_then_exec(childs_end, arguments_);
}

Workload::~Workload() {
  if (pid_ > 0) ::kill(pid_, SIGTERM);
}

void Workload::add_to(std::vector<std::int32_t>& pids) const {
  if (!whole_device_) pids.push_back(pid_);
}

class Workload::ExitWatch : public std::enable_shared_from_this<ExitWatch> {
 public:
  ExitWatch(asio::io_context& io, Workload& workload, std::function<void(const std::string&)> on_exit)
      : workload_{workload}, on_exit_{std::move(on_exit)}, signals_{io, SIGCHLD} {}

  void await_exit() {
    signals_.async_wait([weak = weak_from_this()](const std::error_code& error, int) {
      const auto self = weak.lock();
      if (error || !self) return;
      if (const auto outcome = self->workload_.outcome()) return self->on_exit_(*outcome);
      self->await_exit();
    });
  }

 private:
  Workload& workload_;
  std::function<void(const std::string&)> on_exit_;
  asio::signal_set signals_;
};

std::shared_ptr<void> Workload::watch(asio::io_context& io, std::function<void(const std::string&)> on_exit) {
  auto watch = std::make_shared<ExitWatch>(io, *this, std::move(on_exit));
  watch->await_exit();
  return watch;
}

void Workload::release() {
  std::array<std::uint8_t, 1> byte{};
  if (gate_.write_all(byte) && gate_.read_some(byte) == 1) throw system_failure("run " + arguments_[0], byte[0]);
}

std::optional<std::string> Workload::outcome() {
  int status = 0;
  if (pid_ == 0 || ::waitpid(pid_, &status, WNOHANG) != pid_) return std::nullopt;
  pid_ = 0;
  return arguments_[0] + (WIFSIGNALED(status) ? " was killed by signal " + std::to_string(WTERMSIG(status))
                                              : " exited with status " + std::to_string(WEXITSTATUS(status)));
}

}  // namespace sonde
