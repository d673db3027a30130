#pragma once

#include "common/pmu/resolve.hpp"

namespace sonde {

// `paths` are the user's --table: files, used as they are, and folders, out of which the device's CPUs choose. Reads
// them now, and throws SetupError if one is unusable. What the user should know goes to `warnings`.
EventLookup event_tables_for(const std::vector<std::string>& paths, const wire::Pmus& device,
                             std::vector<std::string>& warnings);

}  // namespace sonde
