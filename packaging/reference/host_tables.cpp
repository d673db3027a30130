#include "host/commands/program.hpp"
#include "packaging/reference/print_tables.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  return sonde::print_or_parse(sonde::host_program(), argc, argv);
}
