#pragma once

#include <string>
#include <string_view>

#include "host/formats/sqlite/schema.hpp"

// What to tell the author of a statement.
namespace sonde::sql {

// SQLite's message about a statement that does not compile, with the remedy.
UsageError wrong_statement(Database& database, std::string_view statement, std::string_view message);

// Likely mistakes that SQL answers with NULL or with no rows: an empty table, an event or a field that does not occur,
// and an address in another form than the tables'. The tables must have been filled.
std::vector<std::string> doubts_about(Database& database, std::string_view statement, const TableDemand& demand);

// These search a statement's text without parsing it.
// Anywhere, in any letter case. `word` is in lower case.
bool mentions(std::string_view statement, std::string_view word);
// Without the white space, comments and empty statements in front.
std::string_view from_first_word(std::string_view statement);

}  // namespace sonde::sql
