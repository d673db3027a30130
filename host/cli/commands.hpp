#pragma once

#include "common/options/command.hpp"

namespace sonde {

Command record_command();
Command listen_command();
Command stat_command();
Command list_command();
Command snapshot_command();
Command pull_command();
Command keygen_command();
Command info_command();
Command replay_command();
Command maps_command();
Command report_command();
Command sched_command();
Command query_command();
Command c2c_command();
Command annotate_command();
Command types_command();
Command export_command();
Command pmu_command();
Command pmu_list_command();
Command pmu_encode_command();

}  // namespace sonde
