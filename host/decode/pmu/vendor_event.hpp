#pragma once

#include "common/pmu/resolve.hpp"
#include "host/decode/pmu/table_json.hpp"

namespace sonde {

// An event of any of the three kinds of table.
struct VendorEvent {
  std::string name;        // For a nameless one, its code: "0xc0".
  std::string other_name;  // As in the CPU's manual, if that differs.
  std::string unit;        // As the table has it: "QPI LL". Empty for a core's.
  std::string compat;      // If not empty, only for a PMU with that identifier.
  std::string description;
  std::string details;
  std::uint64_t code = 0;  // These two as the table gives them, with their extensions.
  std::uint64_t umask = 0;
  TableEvent encoding;
  std::string refusal;  // Why it has no encoding.
};

// Nothing for an entry that is no event, such as a metric. Throws SetupError, naming `path`, for a malformed one.
std::optional<VendorEvent> vendor_event(const TableRecord& record, const std::string& path);

}  // namespace sonde
