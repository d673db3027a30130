#include <csignal>

#include "daemon/cli/daemon_command.hpp"

int main(int argc, char** argv) {
  // Dying of these would leave tracing on. The failed write is reported instead.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return sonde::run_options(sonde::daemon_command(), argc, argv);
}
