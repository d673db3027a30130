#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace sonde::sql {

// The tables and columns that have to be filled.
class Demand {
 public:
  static Demand everything() {
    Demand demand;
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
