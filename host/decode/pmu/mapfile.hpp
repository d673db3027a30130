#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Which of a vendor's tables are for which CPU.
namespace sonde {

// A CPU as tables know it.
struct CpuIdentity {
  std::vector<std::string> names;       // The forms that a mapfile may match, the fullest first. None if unknown.
  std::optional<std::uint64_t> arm_id;  // Implementer and part, as Arm's tables have them: 0x41d03.
};

// Of the first of `cpus`; with none, of the first CPU.
CpuIdentity identify_cpu(std::string_view cpuinfo, const std::vector<std::uint32_t>& cpus);

struct MapfileRow {
  std::string pattern;
  std::string path;  // From the mapfile's folder: a file in Intel's, a folder in the kernel's.
  std::string pmu;   // For one kind of core of a hybrid CPU: "cpu_atom".
};

// The rows that name tables of events. Throws SetupError, naming `path` and the line.
std::vector<MapfileRow> parse_mapfile(std::string_view text, const std::string& path);

std::vector<MapfileRow> rows_for_cpu(const std::vector<MapfileRow>& rows, const CpuIdentity& cpu);

}  // namespace sonde
