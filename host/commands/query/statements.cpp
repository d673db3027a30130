#include "host/commands/query/statements.hpp"

#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "common/base/bytes.hpp"
#include "common/base/text.hpp"
#include "host/commands/query/advice.hpp"
#include "host/output/json_value.hpp"
#include "host/output/table.hpp"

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

struct ResultCell {
  // A reader that holds numbers as doubles would round a wide one.
  enum class Kind : std::uint8_t { null, number, wide_number, text };
  Kind kind = Kind::null;
  std::string text;
};

ResultCell cell_of(const Statement& row, int column) {
  switch (sqlite3_column_type(row.handle(), column)) {
    case SQLITE_NULL:
      return {};
    case SQLITE_INTEGER: {
      const std::int64_t number = sqlite3_column_int64(row.handle(), column);
      const bool exact = number >= -largest_exact_number && number <= largest_exact_number;
      return {exact ? ResultCell::Kind::number : ResultCell::Kind::wide_number, std::to_string(number)};
    }
    case SQLITE_FLOAT: {
      const double number = sqlite3_column_double(row.handle(), column);
      return {std::isfinite(number) ? ResultCell::Kind::number : ResultCell::Kind::text, fmt::format("{}", number)};
    }
    case SQLITE_BLOB:
      return {ResultCell::Kind::text, fmt::format("x'{}'", to_hex(as_bytes(row.text(column))))};
    default:
      return {ResultCell::Kind::text, std::string{row.text(column)}};
  }
}

class ResultRows {
 public:
  ResultRows(Statement& statement, bool has_row, const Writer& out)
      : statement_{statement}, out_{out}, has_row_{has_row} {
    for (int i = 0; i < sqlite3_column_count(statement.handle()); ++i) {
      const char* name = sqlite3_column_name(statement.handle(), i);
      names.emplace_back(name != nullptr ? name : "");
    }
  }

  // False after the last row, or once nobody reads the output.
  bool next() {
    if (std::exchange(started_, true) && has_row_) has_row_ = !out_.closed() && statement_.step();
    cells.assign(names.size(), {});
    for (std::size_t i = 0; has_row_ && i < cells.size(); ++i) cells[i] = cell_of(statement_, static_cast<int>(i));
    return has_row_;
  }

  std::vector<std::string> names;
  std::vector<ResultCell> cells;

 private:
  Statement& statement_;
  const Writer& out_;
  bool has_row_;
  bool started_ = false;
};

// In pages, each with its own heading and widths, so that a long result is never held whole.
void write_table(ResultRows& rows, Writer& out) {
  constexpr std::size_t most_page_rows = 10'000;
  constexpr std::size_t most_page_bytes = std::size_t{16} << 20;
  bool more = rows.next();
  std::vector<TextTable::Column> columns;
  for (std::size_t i = 0; i < rows.names.size(); ++i) {
    const bool is_number =
        rows.cells[i].kind == ResultCell::Kind::number || rows.cells[i].kind == ResultCell::Kind::wide_number;
    columns.push_back({rows.names[i], is_number ? TextTable::Align::right : TextTable::Align::left});
  }
  if (columns.empty()) return;
  do {
    TextTable page{columns};
    for (std::size_t count = 0, bytes = 0; more && count < most_page_rows && bytes < most_page_bytes; ++count) {
      std::vector<std::string> texts;
      for (ResultCell& cell : rows.cells) {
        bytes += cell.text.size() + sizeof cell;
        texts.push_back(cell.kind == ResultCell::Kind::null ? "-" : std::move(cell.text));
      }
      page.add_row(std::move(texts));
      more = rows.next();
    }
    page.write(out);
    if (more) out.write("\n");
  } while (more);
}

// A spreadsheet takes text for a formula by its first character, quoted or not, and some skip white space to find it.
void append_csv_text(std::string& out, std::string_view raw) {
  const std::string text = printable(raw, Newlines::keep);
  const bool quoted = text.empty() || text.find_first_of(",\"\n;\t") != std::string::npos;
  if (quoted) out += '"';
  if (trim(text).find_first_of("=+-@") == 0 || text.starts_with('\t')) out += '\'';
  for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  if (quoted) out += '"';
}

void write_csv(ResultRows& rows, Writer& out) {
  const auto write_line = [&out](const std::vector<ResultCell>& cells) {
    std::string& line = out.buffer();
    for (const ResultCell& cell : cells) {
      if (&cell != cells.data()) line += ',';
      // Readers skip an empty line.
      if (cell.kind == ResultCell::Kind::text || (cell.kind == ResultCell::Kind::null && cells.size() == 1)) {
        append_csv_text(line, cell.text);
      } else {
        line += cell.text;
      }
    }
    out.write("\r\n");
  };
  std::vector<ResultCell> heading;
  heading.reserve(rows.names.size());
  for (const auto& name : rows.names) heading.push_back({ResultCell::Kind::text, name});
  write_line(heading);
  while (rows.next()) write_line(rows.cells);
}

void write_json(ResultRows& rows, Writer& out) {
  std::vector<std::string> keys;
  std::set<std::string> taken;
  for (const auto& name : rows.names) {
    auto key = json_text(name);
    for (int n = 2; !taken.insert(key).second; ++n) key = json_text(fmt::format("{}:{}", name, n));
    keys.push_back((keys.empty() ? "{" : ",") + key + ":");
  }
  out.write("[");
  for (std::string_view separator = "\n"; rows.next(); separator = ",\n") {
    out.write(separator);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const ResultCell& cell = rows.cells[i];
      out.write(keys[i]);
      out.write(cell.kind == ResultCell::Kind::null     ? "null"
                : cell.kind == ResultCell::Kind::number ? cell.text
                                                        : json_text(cell.text));
    }
    out.write("}");
  }
  out.write("\n]\n");
}

// The rows of a statement that has made its first step, with `has_row` as the outcome. They may hold any bytes.
void write_result(Statement& statement, bool has_row, ResultForm form, Writer& out) {
  ResultRows rows{statement, has_row, out};
  (form == ResultForm::table ? write_table : form == ResultForm::csv ? write_csv : write_json)(rows, out);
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
