// Prints sonde's command tables. Given arguments, it parses them as sonde does, and runs nothing.

#include "host/commands/program.hpp"
#include "packaging/reference/print_tables.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  auto program = sonde::host_program();
  if (argc == 1) return sonde::print_tables(program);
  sonde::run_nothing(program);
  return sonde::run_command_line(program, argc, argv);
}
