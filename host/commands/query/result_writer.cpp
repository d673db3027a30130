#include "host/commands/query/result_writer.hpp"

#include <sqlite3.h>

#include <cmath>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "common/base/bytes.hpp"
#include "common/base/text.hpp"
#include "host/output/json_value.hpp"
#include "host/output/table.hpp"

namespace sonde::sql {
namespace {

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

}  // namespace

void write_result(Statement& statement, bool has_row, ResultForm form, Writer& out) {
  ResultRows rows{statement, has_row, out};
  (form == ResultForm::table ? write_table : form == ResultForm::csv ? write_csv : write_json)(rows, out);
}

}  // namespace sonde::sql
