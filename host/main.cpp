#include <csignal>

#include "host/commands/program.hpp"

int main(int argc, char** argv) {
  // A closed pipe and a file at its size limit then show as failed writes, which each command handles.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return sonde::run_command_line(sonde::host_program(), argc, argv);
}
