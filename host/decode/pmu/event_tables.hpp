#pragma once

#include "common/pmu/resolve.hpp"

namespace sonde {

// `paths` are the user's --table: files, used as they are, and folders, out of which the device's CPUs choose. Reads
// them now, and throws SetupError if one is unusable. What the user should know goes to `warnings`.
EventLookup event_tables_for(const std::vector<std::string>& paths, const wire::Pmus& device,
                             std::vector<std::string>& warnings);

// For encoding with no device. Gives `device` one PMU, which has every event of the tables, and its format from
// `folder`: a "format" folder of sysfs, the PMU's folder above it, or a copy of either. If `spec` is terms alone, adds
// that PMU.
EventLookup stand_in_for_device(const std::string& folder, const std::vector<std::string>& table_paths,
                                std::string& spec, wire::Pmus& device, std::vector<std::string>& warnings);

struct ListedEvent {
  std::string name;
  std::string unit;                    // As in the table, or else the PMU's name.
  std::string pmu;                     // Less the number of the box.
  std::optional<std::uint64_t> event;  // Nothing if it is not told by a term of that name.
  std::uint64_t umask = 0;
  std::string terms;
  std::string description;
};

// The events with every one of `words` in their name, unit or description, in any letter case. They are the tables'
// and, if `device` has PMUs, its own. With neither, they are those that need no table.
std::vector<ListedEvent> list_pmu_events(const std::vector<std::string>& table_paths, const wire::Pmus& device,
                                         const std::vector<std::string>& words, std::vector<std::string>& warnings);

}  // namespace sonde
