#pragma once

#include "host/decode/pmu/table_files.hpp"

namespace sonde {

// The tables that the user's --table options give for this device, in their order. Throws SetupError.
std::vector<EventTable> choose_tables(const std::vector<std::string>& paths, const wire::Pmus& device,
                                      std::vector<std::string>& warnings);

}  // namespace sonde
