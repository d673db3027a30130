#include "host/formats/sqlite/table_writer.hpp"

#include <sqlite3.h>

#include <stdexcept>

#include <fmt/format.h>

#include "common/base/text.hpp"

namespace sonde::sql {

void append_wide_hex(std::string& out, std::uint64_t number) {
  fmt::format_to(std::back_inserter(out), "{:#018x}", number);
}

TableWriter::TableWriter(Filling& filling, std::string_view table) : filling_{filling} {
  if (!filling.demand.has(table)) return;
  std::vector<std::string> names;
  auto declared =
      filling.database.prepare(fmt::format("SELECT name, pk > 0 OR cid = 0 FROM pragma_table_info('{}')", table));
  while (declared.step()) {
    Column& column = columns_.emplace_back();
    if (declared.text(1) == "0" && !filling.demand.has(table, declared.text(0))) continue;
    names.push_back(fmt::format("\"{}\"", declared.text(0)));
    column.parameter = static_cast<int>(names.size());
  }
  insert_ = filling.database.prepare(fmt::format("INSERT INTO {} ({}) VALUES ({})", table, join(names, ","),
                                                 join(std::vector<std::string>(names.size(), "?"), ",")));
}

void TableWriter::bind(Column& column, std::string_view text) {
  column.text.clear();
  append_printable(column.text, text, Newlines::keep);
  bind_held_text(column);
}

void TableWriter::bind(Column& column, TargetAddress address) {
  column.text.clear();
  append_wide_hex(column.text, value_of(address));
  bind_held_text(column);
}

void TableWriter::bind_null(const Column& column) { sqlite3_bind_null(insert_->handle(), column.parameter); }

void TableWriter::bind_signed(const Column& column, std::int64_t number) {
  sqlite3_bind_int64(insert_->handle(), column.parameter, number);
}

// Not in decimal, which an INTEGER column would turn into a double.
void TableWriter::bind_unsigned(Column& column, std::uint64_t number) {
  if (fits_an_integer(number)) return bind_signed(column, static_cast<std::int64_t>(number));
  ++filling_.wide_numbers;
  bind(column, TargetAddress{number});
}

void TableWriter::bind_held_text(const Column& column) {
  if (sqlite3_bind_text64(insert_->handle(), column.parameter, column.text.data(), column.text.size(), SQLITE_STATIC,
                          SQLITE_UTF8) != SQLITE_OK) {
    throw failure_of(filling_.database.handle());
  }
}

void TableWriter::insert() {
  if (column_ != columns_.size()) throw std::logic_error{"a row lacks some of its table's columns"};
  insert_->step();
  sqlite3_reset(insert_->handle());
}

}  // namespace sonde::sql
