// Prints sonde's command tables. Given arguments, it parses them as sonde does, and runs nothing.

#include "host/cli/program.hpp"
#include "packaging/reference/print_tables.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  auto commands = sonde::host_commands();
  if (argc == 1) return sonde::print_tables(sonde::host_program(), commands);
  for (auto& command : commands) command.run = [owner_of_the_options = command.run] {};
  return sonde::run_command_line(sonde::host_program(), commands, argc, argv);
}
