#include "daemon/capture/held_command.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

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

HeldCommand::HeldCommand(std::vector<std::string> arguments, bool keep_stdout_clean)
    : arguments_{std::move(arguments)} {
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

HeldCommand::~HeldCommand() {
  if (pid_ > 0) ::kill(pid_, SIGTERM);
}

void HeldCommand::release() {
  std::array<std::uint8_t, 1> byte{};
  if (gate_.write_all(byte) && gate_.read_some(byte) == 1) throw system_failure("run " + arguments_[0], byte[0]);
}

std::optional<std::string> HeldCommand::outcome() {
  int status = 0;
  if (pid_ == 0 || ::waitpid(pid_, &status, WNOHANG) != pid_) return std::nullopt;
  pid_ = 0;
  return arguments_[0] + (WIFSIGNALED(status) ? " was killed by signal " + std::to_string(WTERMSIG(status))
                                              : " exited with status " + std::to_string(WEXITSTATUS(status)));
}

}  // namespace sonde
