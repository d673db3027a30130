#include "host/formats/sqlite/rows.hpp"

#include <sqlite3.h>

#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "host/output/warnings.hpp"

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

EventColumns::Values EventColumns::read(ByteView payload, Wanted wanted) {
  EventCatalog* catalog = input_.catalog();
  const EventFormat* format = input_.format_of(payload);
  if (format == nullptr) {
    ++without_format_;
    return {};
  }
  note(*format);
  Values values{format->system, format->name, {}, {}};
  bool whole = true;
  if (wanted.fields) {
    fields_ = '{';
    whole = catalog->visit_fields(
        *format, payload, [this](std::string_view name, const FieldValue& value) { append_field(name, value); });
    values.fields = fields_ += '}';
  }
  if (wanted.text) {
    text_.clear();
    whole = catalog->append_text(*format, payload, text_) && whole;
    values.text = text_;
  }
  if (!whole) ++damaged_;
  return values;
}

std::vector<std::string> EventColumns::warnings() const { return payload_warnings(without_format_, damaged_); }

void EventColumns::note(const EventFormat& format) {
  if (format.id >= seen_.size()) seen_.resize(std::size_t{format.id} + 1);
  if (std::exchange(seen_[format.id], &format) == &format) return;
  for (const FieldFormat& field : format.fields) {
    if (!field.is_common()) formats_.add(format.system, format.name, field.name, field.type);
  }
}

// Written in place: a document for each event would take longer than all the rest of a query.
void EventColumns::append_field(std::string_view name, const FieldValue& value) {
  if (fields_.size() > 1) fields_ += ',';
  append_string(name);
  fields_ += ':';
  const auto* elements = std::get_if<std::span<const FieldScalar>>(&value);
  if (elements == nullptr) return append_scalar(std::get<FieldScalar>(value));
  fields_ += '[';
  for (const FieldScalar& element : *elements) {
    if (&element != elements->data()) fields_ += ',';
    append_scalar(element);
  }
  fields_ += ']';
}

void EventColumns::append_scalar(const FieldScalar& value) {
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    append_string(*text);
  } else if (const auto* address = std::get_if<TargetAddress>(&value)) {
    append_wide_hex(fields_ += '"', value_of(*address));
    fields_ += '"';
  } else if (const auto* number = std::get_if<std::int64_t>(&value)) {
    fields_ += fmt::format_int{*number}.c_str();
  } else if (const auto* bits = std::get_if<std::uint64_t>(&value); bits == nullptr) {
    fields_ += "null";
  } else if (fits_an_integer(*bits)) {
    fields_ += fmt::format_int{*bits}.c_str();
  } else {
    ++filling_.wide_numbers;
    append_scalar(TargetAddress{*bits});
  }
}

// Printable text has no control characters but these two.
void EventColumns::append_string(std::string_view text) {
  printable_.clear();
  append_printable(printable_, text, Newlines::keep);
  fields_ += '"';
  for (const char c : printable_) {
    if (c == '"' || c == '\\' || c == '\n' || c == '\t') fields_ += '\\';
    fields_ += c == '\n' ? 'n' : c == '\t' ? 't' : c;
  }
  fields_ += '"';
}

}  // namespace sonde::sql
