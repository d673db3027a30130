#pragma once

#include <string>
#include <vector>

#include "host/formats/sqlite/event_row.hpp"

namespace sonde::sql {

// "column relation constant".
struct RowCondition {
  enum class Relation : std::uint8_t { equal, unequal, less, at_most, greater, at_least };

  std::size_t column = 0;  // From event_column::count on, it is one of EventSelection::fields.
  Relation relation = Relation::equal;
  SqlValue::Type type = SqlValue::Type::integer;  // Text only for a field, or a column of text.
  std::int64_t number = 0;
  std::string text{};

  // SQLite may convert a value of another type than the constant's, so that is left to it.
  bool may_hold(const SqlValue& value) const {
    if (value.type != type) return value.type != SqlValue::Type::null;
    const auto order = type == SqlValue::Type::integer ? value.number <=> number : value.text <=> text;
    switch (relation) {
      case Relation::equal:
        return std::is_eq(order);
      case Relation::unequal:
        return std::is_neq(order);
      case Relation::less:
        return std::is_lt(order);
      case Relation::at_most:
        return std::is_lteq(order);
      case Relation::greater:
        return std::is_gt(order);
      case Relation::at_least:
        return std::is_gteq(order);
    }
    return true;
  }
};

// What a statement can see of `events`. The rest may be left out, but need not be: the statement tests each row again.
struct EventSelection {
  // A row is needed if it meets all conditions of any one scan.
  std::vector<std::vector<RowCondition>> scans{{}};
  // The fields that the statement names, once for each time.
  std::vector<std::string> fields{};
  // The column `fields` serves only to get at those.
  bool only_named_fields = false;
};

}  // namespace sonde::sql
