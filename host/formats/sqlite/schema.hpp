#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "host/formats/sqlite/database.hpp"

// The tables of docs/query.md.
namespace sonde::sql {

// Rises when a table or column goes or changes its meaning. A new one does not raise it.
constexpr int schema_version = 1;
constexpr int application_id = 0x536f6e64;  // "Sond"

struct TableDefinition {
  std::string_view name;
  std::string_view definition;
  std::string_view if_empty{};  // How to record what it holds.
};
std::span<const TableDefinition> table_definitions();

// These have an index, TABLE_by_time.
inline constexpr std::string_view tables_by_time[]{"events", "samples"};

void create_schema(Database& database);
// Throws unless the database is an export of this version.
void check_schema(Database& database, const std::string& path);

// Views too.
std::vector<std::string> table_names(Database& database);
std::vector<std::string> column_names(Database& database, std::string_view table);

// The tables and columns that have to be filled.
class TableDemand {
 public:
  static TableDemand everything() {
    TableDemand demand;
    demand.everything_ = true;
    return demand;
  }

  // An empty `column` asks only for the rows.
  void add(const std::string& table, const std::string& column) { columns_[table].insert(column); }

  bool has(std::string_view table) const { return everything_ || columns_.contains(table); }
  bool has(std::string_view table, std::string_view column) const {
    const auto found = columns_.find(table);
    return everything_ || (found != columns_.end() && found->second.contains(column));
  }

 private:
  std::map<std::string, std::set<std::string, std::less<>>, std::less<>> columns_;
  bool everything_ = false;
};

}  // namespace sonde::sql
