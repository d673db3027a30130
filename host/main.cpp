#include <csignal>

#include "host/cli/commands.hpp"

int main(int argc, char** argv) {
  using namespace sonde;
  // A closed pipe and a file at its size limit then show as failed writes, which each command handles.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const Command program{"sonde", "Records what a Linux device does, and explains it.", "", {}, {}};
  return run_command_line(
      program, {record_command(), listen_command(), stat_command(),  list_command(),     snapshot_command(),
                pull_command(),   keygen_command(), info_command(),  replay_command(),   maps_command(),
                report_command(), sched_command(),  query_command(), c2c_command(),      annotate_command(),
                types_command(),  export_command(), pmu_command(),   pmu_list_command(), pmu_encode_command()},
      argc, argv);
}
