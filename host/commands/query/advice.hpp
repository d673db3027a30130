#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "host/formats/sqlite/schema.hpp"

// What to tell the author of a statement.
namespace sonde::sql {

// SQLite's message about a statement that does not compile, with the remedy.
UsageError wrong_statement(Database& database, std::string_view statement, std::string_view message);

struct EventCensus {
  std::uint64_t count = 0;
  std::vector<std::string> names;
};

// Likely mistakes that SQL answers with NULL or with no rows: an empty table, an event or a field that does not occur,
// and an address in another form than the tables'. The tables must have been filled. If `events` holds only a
// selection, `all_events` speaks for it.
std::vector<std::string> doubts_about(Database& database, std::string_view statement, const TableDemand& demand,
                                      const std::optional<EventCensus>& all_events = std::nullopt);

// These search a statement's text without parsing it.
// Anywhere, in any letter case. `word` is in lower case.
bool mentions(std::string_view statement, std::string_view word);
// Without the white space, comments and empty statements in front.
std::string_view from_first_word(std::string_view statement);

}  // namespace sonde::sql
