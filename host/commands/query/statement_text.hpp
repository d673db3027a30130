#pragma once

#include <string>
#include <string_view>
#include <vector>

// What a statement's tokens tell, which SQLite's interface does not.
namespace sonde::sql {

// Each word, name in quotes and string, in lower case and without the quotes.
std::vector<std::string> words_of(std::string_view statement);

// A field that is picked by a constant, as in fields ->> 'NAME' or json_extract(fields, '$.NAME[1]').
struct FieldUse {
  std::string field;
  bool is_value = false;  // The whole field, as an SQL value.
};

// A statement in which each such use has become a column of the same table.
struct FieldsAsColumns {
  static constexpr std::size_t most_uses = 200;  // Further ones stay as they are.
  static constexpr std::string_view prefix = "sonde_field_";
  static std::string column_name(std::size_t use) { return std::string{prefix} + std::to_string(use); }

  std::string statement;
  std::vector<FieldUse> uses;
};
FieldsAsColumns fields_as_columns(std::string_view statement);

}  // namespace sonde::sql
