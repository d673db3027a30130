#include "host/cli/program.hpp"

#include "host/cli/commands.hpp"

namespace sonde {

Command host_program() {
  return {"sonde",
          "Records what a Linux device does, and explains it",
          "sonde record ssh://root@board -o board.sonde -e sched --stacks --fetch --duration 10\n"
          "  sonde report board.sonde --html board.html\n"
          "  sonde record --help",
          {},
          {}};
}

std::vector<Command> host_commands() {
  return {record_command(), listen_command(), stat_command(),  list_command(),     snapshot_command(),
          pull_command(),   keygen_command(), info_command(),  replay_command(),   maps_command(),
          report_command(), sched_command(),  query_command(), c2c_command(),      annotate_command(),
          types_command(),  export_command(), pmu_command(),   pmu_list_command(), pmu_encode_command()};
}

}  // namespace sonde
