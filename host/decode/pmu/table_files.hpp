#pragma once

#include <filesystem>

#include "host/decode/pmu/vendor_event.hpp"

// All of these throw SetupError.
namespace sonde {

struct EventTable {
  std::string path;
  std::optional<std::uint64_t> arm_id;  // The CPU that one of Arm's tables says it is for.
  std::vector<VendorEvent> events;
  std::vector<std::string> core_pmus;  // Those that its core events are for. Empty for all.
};

// Less any byte order mark.
std::string read_table_text(const std::filesystem::path& path);

// Sorted. Hidden files and folders are passed over. With `levels` 0, only the folder's own.
std::vector<std::filesystem::path> files_ending(const std::filesystem::path& folder, std::string_view ending,
                                                int levels = 0);

class TableReader {
 public:
  EventTable read(const std::filesystem::path& path);

 private:
  const TableRecord& standard_event(std::string_view name, const std::filesystem::path& user);
  const std::map<std::string, TableRecord>& standards_in(const std::filesystem::path& folder);

  std::map<std::filesystem::path, std::map<std::string, TableRecord>> standards_;
};

// The tables that the user's --table options give for this device, in their order. Throws SetupError.
std::vector<EventTable> choose_tables(const std::vector<std::string>& paths, const wire::Pmus& device,
                                      std::vector<std::string>& warnings);

}  // namespace sonde
