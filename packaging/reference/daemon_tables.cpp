#include "daemon/cli/daemon_command.hpp"
#include "packaging/reference/print_tables.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  return sonde::print_or_parse(sonde::daemon_command({}), argc, argv);
}
