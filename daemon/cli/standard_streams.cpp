#include "daemon/cli/standard_streams.hpp"

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

namespace sonde {
namespace {

// The adbd of Android 6 and before, which Yocto and Buildroot have too, gives every command a terminal. That is the
// command's alone. One where somebody types is left as it is: there, the shell gives each command a group of its own.
bool make_own_terminal_raw() {
  termios modes{};
  if (::getpgrp() != ::getsid(0) || ::tcgetattr(STDIN_FILENO, &modes) != 0) return false;
  ::cfmakeraw(&modes);
  modes.c_iflag = 0;
  return ::tcsetattr(STDIN_FILENO, TCSANOW, &modes) == 0;
}

}  // namespace

StandardStreams take_standard_streams() {
  StandardStreams streams{File{::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)},
                          File{::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)}};
  const File nothing = File::open("/dev/null", O_RDWR);
  // Messages would land among the frames.
  if (::isatty(STDOUT_FILENO) != 0 && make_own_terminal_raw() && ::isatty(STDERR_FILENO) != 0)
    ::dup2(nothing.descriptor(), STDERR_FILENO);
  ::dup2(nothing.descriptor(), STDIN_FILENO);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  return streams;
}

}  // namespace sonde
