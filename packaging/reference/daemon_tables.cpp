// Prints sonded's command table. Given arguments, it parses them as sonded does, and runs nothing.

#include "daemon/cli/daemon_command.hpp"
#include "packaging/reference/print_tables.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  auto command = sonde::daemon_command({});
  if (argc == 1) return sonde::print_tables(command);
  sonde::run_nothing(command);
  return sonde::run_options(command, argc, argv);
}
