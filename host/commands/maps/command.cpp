#include "common/options/command.hpp"

#include "host/commands/maps/maps.hpp"
#include "host/commands/reading.hpp"
#include "host/commands/shared_options.hpp"
#include "host/output/warnings.hpp"

namespace sonde {
namespace {

struct MapsArguments {
  std::string path;
  std::optional<std::int32_t> pid;
  bool json = false;
};

void run_maps(const MapsArguments& arguments) {
  Reading reading{arguments.path};
  const MapHistory history = map_history(reading.input(), arguments.pid);
  reading.end_progress();
  (arguments.json ? write_maps_json : write_maps_text)(history, reading.out());

  std::vector<std::string> warnings;
  if (history.maps.empty()) {
    warnings.push_back(arguments.pid ? "the recording holds no maps of a process or thread " +
                                           std::to_string(*arguments.pid) + "; leave out --pid to see those it holds"
                                     : "the recording holds no maps; 'sonde record --sample HZ' records them");
  }
  if (history.losses.may_hold(StreamKind::tasks)) warnings.emplace_back(stale_tasks_warning);
  reading.finish(warnings);
}

}  // namespace

Command maps_command() {
  const auto arguments = std::make_shared<MapsArguments>();
  return {"maps",
          "List what each process had mapped",
          "sonde maps board.sonde --pid 412",
          {file_argument(arguments->path),
           pid_option("Only this process, or this thread's, with what it inherited", arguments->pid),
           flag_option("--json", "Print a JSON array", arguments->json)},
          [arguments] { run_maps(*arguments); }};
}

}  // namespace sonde
