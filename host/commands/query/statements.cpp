#include "host/commands/query/statements.hpp"

#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <optional>

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "host/commands/query/advice.hpp"
#include "host/formats/sqlite/schema.hpp"

namespace sonde::sql {
namespace {

// While it lasts, notes what statements read, and refuses what sqlite3_stmt_readonly() would let through.
class Authorizer {
 public:
  Authorizer(Database& database, TableDemand& demand) : handle_{database.handle()} {
    sqlite3_set_authorizer(handle_, decide, &demand);
  }
  Authorizer(const Authorizer&) = delete;
  Authorizer& operator=(const Authorizer&) = delete;
  ~Authorizer() { sqlite3_set_authorizer(handle_, nullptr, nullptr); }

 private:
  static int decide(void* demand, int action, const char* first, const char* second, const char*, const char*) {
    constexpr std::array pragmas{"table_info", "table_xinfo", "table_list",
                                 "index_list", "index_info",  "function_list"};
    switch (action) {
      case SQLITE_READ:
        // Where no column is read, the table is named as it was typed.
        static_cast<TableDemand*>(demand)->add(lower_case(first), second != nullptr ? second : "");
        return SQLITE_OK;
      case SQLITE_PRAGMA: {
        const auto name = lower_case(first);
        const bool reads = std::ranges::count(pragmas, name) > 0 || (name == "user_version" && second == nullptr);
        return reads ? SQLITE_OK : SQLITE_DENY;
      }
      case SQLITE_FUNCTION:
        return lower_case(second) == "load_extension" || lower_case(second) == "fts3_tokenizer" ? SQLITE_DENY
                                                                                                : SQLITE_OK;
      case SQLITE_SELECT:
      case SQLITE_RECURSIVE:
        return SQLITE_OK;
      case SQLITE_UPDATE:  // SQLite asks this when it first sets up a table-valued function, such as json_each.
        return std::string_view{first} == "sqlite_master" ? SQLITE_OK : SQLITE_DENY;
      default:
        return SQLITE_DENY;
    }
  }

  sqlite3* handle_;
};

UsageError only_reading() {
  return {"a query can only read",
          "give a SELECT statement, or make a database of your own with 'sonde export --to sqlite'"};
}

}  // namespace

Query::Query(Database& database, std::string text) : database_{database}, text_{std::move(text)} {
  prepare();
  demand_join_columns();
  if (demand_.has("events", "fields") || demand_.has("samples", "fields")) demand_.add("formats", "field");
}

Statement Query::prepare() {
  std::optional<Authorizer> authorizer{std::in_place, database_, demand_};
  sqlite3* handle = database_.handle();
  sqlite3_stmt* prepared = nullptr;
  const char* rest = nullptr;
  const int result = sqlite3_prepare_v2(handle, text_.c_str(), -1, &prepared, &rest);
  Statement statement{prepared};
  if (result == SQLITE_AUTH) throw only_reading();
  if (result == SQLITE_ERROR) {
    const std::string message = sqlite3_errmsg(handle);
    if (message.starts_with("not authorized")) throw only_reading();
    authorizer.reset();
    throw wrong_statement(database_, text_, message);
  }
  if (result != SQLITE_OK) throw failure_of(handle);
  if (prepared == nullptr) throw UsageError{"the statement is empty", "give one, such as 'SELECT * FROM device'"};
  if (sqlite3_stmt_readonly(prepared) == 0) throw only_reading();
  if (sqlite3_bind_parameter_count(prepared) > 0) {
    throw UsageError{"the statement has a parameter, which would be NULL", "write the value in its place"};
  }

  const bool rest_is_sound = sqlite3_prepare_v2(handle, rest, -1, &prepared, nullptr) == SQLITE_OK;
  if (Statement{prepared}.handle() != nullptr || !rest_is_sound) {
    throw UsageError{"there is more than one statement", "give one at a time; WITH can name the steps of a long one"};
  }
  return statement;
}

// The authorizer is not told of the columns that USING and NATURAL compare, nor of a table of which only those are
// read.
void Query::demand_join_columns() {
  const bool natural = mentions(text_, "natural");
  if (!natural && !mentions(text_, "using")) return;
  for (const TableDefinition& table : table_definitions()) {
    if (!mentions(text_, table.name)) continue;
    for (const auto& column : column_names(database_, table.name)) {
      if (natural || mentions(text_, column)) demand_.add(std::string{table.name}, column);
    }
  }
}

void Query::drop_unused_indexes() {
  if (sqlite3_stmt_isexplain(prepare().handle()) != 0 || mentions(text_, "_by_time") || mentions(text_, "index") ||
      demand_.has("sqlite_master") || demand_.has("sqlite_schema")) {
    return;
  }
  std::string searches;
  for (auto plan = database_.prepare(fmt::format("EXPLAIN QUERY PLAN {}", from_first_word(text_))); plan.step();) {
    if (plan.text(3).starts_with("SEARCH")) searches += plan.text(3);
  }
  for (const auto table : tables_by_time) {
    const auto index = fmt::format("{}_by_time", table);
    if (!mentions(searches, index)) database_.run("DROP INDEX " + index);
  }
}

void Query::run(ResultForm form, Writer& out, std::function<void()> working, const std::function<void()>& ready) {
  database_.run("PRAGMA query_only = ON");
  Statement statement = prepare();
  const Authorizer authorizer{database_, demand_};  // Table-valued functions prepare statements as they run.
  constexpr int steps_between_calls = 1'000'000;
  const auto call = [](void* function) { return (*static_cast<std::function<void()>*>(function))(), 0; };
  sqlite3_progress_handler(database_.handle(), steps_between_calls, call, &working);
  const bool has_row = statement.step();
  sqlite3_progress_handler(database_.handle(), 0, nullptr, nullptr);
  ready();
  write_result(statement, has_row, form, out);
}

}  // namespace sonde::sql
