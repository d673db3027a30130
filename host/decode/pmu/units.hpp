#pragma once

#include "host/decode/pmu/table_files.hpp"

// How a table's units and terms are named by the kernel's drivers.
namespace sonde {

// The kernel's name for the PMUs of a unit, less their numbers: "uncore_qpi".
std::string pmu_family(std::string_view unit);
bool is_event_of(const EventTable& table, const VendorEvent& event, const wire::PmuFolder& pmu);

// With its terms as that PMU's driver names them. Throws SetupError if it has no encoding.
TableEvent encoding_on(const VendorEvent& event, const wire::PmuFolder& pmu);

}  // namespace sonde
