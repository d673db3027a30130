#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/decode/pmu/cpu_identity.hpp"

namespace sonde {

struct MapfileRow {
  std::string pattern;
  std::string path;  // From the mapfile's folder: a file in Intel's, a folder in the kernel's.
  std::string pmu;   // For one kind of core of a hybrid CPU: "cpu_atom".
};

// The rows that name tables of events. Throws SetupError, naming `path` and the line.
std::vector<MapfileRow> parse_mapfile(std::string_view text, const std::string& path);

std::vector<MapfileRow> rows_for_cpu(const std::vector<MapfileRow>& rows, const CpuIdentity& cpu);

}  // namespace sonde
