#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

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

}  // namespace sonde
