#include "host/commands/query/advice.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "common/base/typed_names.hpp"

namespace sonde::sql {
namespace {

std::string did_you_mean(std::string_view name, const std::vector<std::string>& known) {
  const auto near = near_names(name, known);
  return near.empty() ? "" : fmt::format("did you mean {}? ", join(near, ", "));
}

std::string table_remedy(Database& database, std::string_view name) {
  const auto tables = table_names(database);
  return fmt::format("{}the tables are {}. For events of one kind, write FROM events WHERE event = '{}'",
                     did_you_mean(name, tables), join(tables, ", "), name);
}

std::string column_remedy(Database& database, std::string_view statement, std::string_view name) {
  name.remove_prefix(name.rfind('.') + 1);
  std::set<std::string> columns;
  std::vector<std::string> sentences;
  for (const auto& table : table_names(database)) {
    if (!mentions(statement, lower_case(table))) continue;
    const auto own = column_names(database, table);
    columns.insert(own.begin(), own.end());
    sentences.push_back(fmt::format("{} has {}", table, join(own, ", ")));
  }
  if (columns.contains("fields")) sentences.push_back(fmt::format("An event's own field is fields ->> '{}'", name));
  sentences.push_back(fmt::format("Text goes in single quotes: '{}'", name));
  columns.erase(std::string{name});
  return did_you_mean(name, {columns.begin(), columns.end()}) + join(sentences, ". ");
}

// The NAME of each fields ->> 'NAME' and fields ->> '$.NAME[0]'.
std::set<std::string> fields_named_in(std::string_view statement) {
  std::set<std::string> names;
  for (auto at = statement.find("->"); at != std::string_view::npos; at = statement.find("->", at + 1)) {
    auto rest = statement.substr(at);
    rest.remove_prefix(std::min(rest.find_first_not_of("-> \t\r\n"), rest.size()));
    if (!trim(statement.substr(0, at)).ends_with("fields") || !rest.starts_with('\'')) continue;
    rest.remove_prefix(rest.starts_with("'$.") ? 3 : 1);
    const auto name = rest.substr(0, rest.find_first_of("'[$\""));
    if (!name.empty()) names.emplace(name);
  }
  return names;
}

// Takes `word` and the white space before it, if they come next.
bool take_token(std::string_view& text, std::string_view word) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  if (lower_case(text.substr(0, word.size())) != word) return false;
  text.remove_prefix(word.size());
  return true;
}

// The NAME of each event = 'NAME', event != 'NAME' and event IN ('NAME', 'NAME').
std::set<std::string> events_named_in(std::string_view statement) {
  constexpr std::string_view column = "event";
  const auto lower = lower_case(statement);
  std::set<std::string> names;
  for (auto at = lower.find(column); at != std::string::npos; at = lower.find(column, at + 1)) {
    if (at > 0 && (std::isalnum(static_cast<unsigned char>(lower[at - 1])) != 0 || lower[at - 1] == '_')) continue;
    auto rest = statement.substr(at + column.size());
    const auto take = [&](std::string_view word) { return take_token(rest, word); };
    take("\"");
    take("not");
    const bool is_list = take("in") && take("(");
    if (!is_list && !take("==") && !take("=") && !take("!=") && !take("<>")) continue;
    while (take("'")) {
      const auto name = take_until(rest, '\'');
      if (!rest.starts_with('\'') && !take("||")) names.emplace(name);  // Or it is only the start of a text.
      if (!is_list || !take(",")) break;
    }
    at = statement.size() - rest.size() - 1;
  }
  return names;
}

// The table's names of events, until all of `sought` are among them.
std::vector<std::string> event_names_in(Database& database, std::string_view table, std::set<std::string> sought) {
  std::vector<std::string> known;
  auto rows = database.prepare(fmt::format("SELECT DISTINCT event FROM {} WHERE event NOT NULL", table));
  while (!sought.empty() && rows.step()) sought.erase(known.emplace_back(rows.text(0)));
  return known;
}

void doubt_event_names(const std::vector<std::string>& known, std::string_view table, std::set<std::string> names,
                       std::vector<std::string>& doubts) {
  for (const auto& name : known) names.erase(name);
  if (known.empty()) return;
  for (const auto& name : names) {
    const auto bare = name.substr(name.find_last_of(":/") + 1);
    const auto hint = std::ranges::count(known, bare) > 0
                          ? fmt::format("did you mean {}? The system is a column of its own, and ", bare)
                          : did_you_mean(bare, known);
    doubts.push_back(
        fmt::format("no event here is named '{}'; {}SELECT DISTINCT event FROM {} lists the names", name, hint, table));
  }
}

// A quoted address that is too short or, if addresses are read, one that is a number.
bool has_odd_address(std::string_view statement, const TableDemand& demand) {
  const bool reads_addresses = demand.has("samples", "address") || demand.has("samples", "data_address") ||
                               demand.has("frames", "position") || demand.has("maps", "start") ||
                               demand.has("maps", "end") || demand.has("maps", "offset");
  for (auto at = statement.find("0x", 1); at != std::string_view::npos; at = statement.find("0x", at + 1)) {
    const auto rest = statement.substr(at + 2);
    const auto digits = std::min(rest.find_first_not_of("0123456789abcdefABCDEF"), rest.size());
    if (digits == 0) continue;
    if (statement[at - 1] != '\'') {
      if (reads_addresses && !mentions(statement, "%016x")) return true;
    } else if (rest.substr(digits).starts_with('\'')) {
      if (digits != 16 || rest.substr(0, digits) != lower_case(rest.substr(0, digits))) return true;
    }
  }
  return false;
}

}  // namespace

UsageError wrong_statement(Database& database, std::string_view statement, std::string_view message) {
  auto name = message;
  const auto kind = take_until(name, ':');
  std::string remedy =
      "give one SELECT statement in SQLite's dialect, quoted for the shell; docs/query.md has examples";
  if (kind == "no such table") remedy = table_remedy(database, trim(name));
  if (kind == "no such column") remedy = column_remedy(database, statement, trim(name));
  if (kind == "ambiguous column name") remedy = fmt::format("name its table too, as in TABLE.{}", trim(name));
  return {printable(message), printable(remedy)};
}

std::vector<std::string> doubts_about(Database& database, std::string_view statement, const TableDemand& demand,
                                      const std::optional<EventCensus>& all_events) {
  std::vector<std::string> doubts;
  for (const TableDefinition& table : table_definitions()) {
    if (table.if_empty.empty() || !demand.has(table.name)) continue;
    const bool is_empty = all_events && table.name == "events"
                              ? all_events->count == 0
                              : database.texts(fmt::format("SELECT 1 FROM {} LIMIT 1", table.name)).empty();
    if (is_empty) doubts.push_back(fmt::format("the table {} is empty; {}", table.name, table.if_empty));
  }
  if (const std::string_view table = demand.has("events", "event") ? "events" : "formats"; demand.has(table, "event")) {
    const auto names = events_named_in(statement);
    const auto known = all_events && table == "events" ? all_events->names : event_names_in(database, table, names);
    doubt_event_names(known, table, names, doubts);
  }
  if (demand.has("formats", "field")) {
    const auto known = database.texts("SELECT DISTINCT field FROM formats");
    for (const auto& name : fields_named_in(statement)) {
      if (std::ranges::count(known, name) > 0) continue;
      doubts.push_back(fmt::format("no event here has a field '{}'; {}the table formats lists the fields", name,
                                   did_you_mean(name, known)));
    }
  }
  if (has_odd_address(statement, demand)) {
    doubts.emplace_back(
        "an address is text with 16 lower-case digits; to compare with one, write printf('0x%016x', 0x1234)");
  }
  return doubts;
}

bool mentions(std::string_view statement, std::string_view word) {
  return lower_case(statement).find(word) != std::string::npos;
}

std::string_view from_first_word(std::string_view statement) {
  const auto skip = [&](std::string_view opening, std::string_view closing) {
    if (!statement.starts_with(opening)) return false;
    const auto end = statement.find(closing, opening.size());
    statement.remove_prefix(end == std::string_view::npos ? statement.size() : end + closing.size());
    return true;
  };
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  do {
    statement.remove_prefix(std::min(statement.find_first_not_of("; \t\r\n\f\v"), statement.size()));
  } while (skip("--", "\n") || skip("/*", "*/") || skip(byte_order_mark, ""));
  return statement;
}

}  // namespace sonde::sql
