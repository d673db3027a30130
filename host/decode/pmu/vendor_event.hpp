#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/pmu/resolve.hpp"

// From a table's JSON to its events.
namespace sonde {

// An object's strings and numbers, as trimmed text, by their keys in lower case.
using TableRecord = std::map<std::string, std::string, std::less<>>;

// All three kinds of table are a list of flat objects: the whole file, or the "events" of an object.
struct TableJson {
  bool is_bare_list = false;
  TableRecord header;
  std::vector<TableRecord> records;
};

// Throws SetupError, naming `path`.
TableJson parse_table_json(std::string_view text, const std::string& path);

// Empty if it is absent, or one of Intel's words for that.
std::string_view record_field(const TableRecord& record, std::string_view key);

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
