#include "host/formats/sqlite/rows.hpp"

#include <sqlite3.h>

#include <algorithm>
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
  bind_held_text(column, column.text);
}

void TableWriter::bind(const Column& column, const SqlValue& value) {
  if (value.type == SqlValue::Type::text) return bind_held_text(column, value.text);
  value.type == SqlValue::Type::integer ? bind_signed(column, value.number) : bind_null(column);
}

void TableWriter::bind(Column& column, TargetAddress address) {
  column.text.clear();
  append_wide_hex(column.text, value_of(address));
  bind_held_text(column, column.text);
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

void TableWriter::bind_held_text(const Column& column, std::string_view text) {
  if (sqlite3_bind_text64(insert_->handle(), column.parameter, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8) !=
      SQLITE_OK) {
    throw failure_of(filling_.database.handle());
  }
}

void TableWriter::insert() {
  if (column_ != columns_.size()) throw std::logic_error{"a row lacks some of its table's columns"};
  insert_->step();
  sqlite3_reset(insert_->handle());
}

const EventColumns::EventKind* EventColumns::kind_of_event(ByteView payload) {
  EventKind* kind = kind_of(payload);
  if (kind == nullptr || std::exchange(kind->has_events, true)) return kind;
  if (known_names_.insert(kind->name).second) event_names_.push_back(kind->name);
  return kind;
}

EventColumns::EventKind* EventColumns::kind_of(ByteView payload) {
  const EventFormat* format = input_.format_of(payload);
  if (format == nullptr) {
    ++without_format_;
    return nullptr;
  }
  if (format->id >= kinds_.size() || !kinds_[format->id] || kinds_[format->id]->format != format) note(*format);
  return kinds_[format->id].get();
}

void EventColumns::note(const EventFormat& format) {
  EventKind kind;
  kind.format = &format;
  kind.system = printable(format.system, Newlines::keep);
  kind.name = printable(format.name, Newlines::keep);
  kind.named = kind.doubtful = {format.id, format.system, format.name, {}, {}};
  const auto is_named = [&](std::string_view name) { return std::ranges::count(named_fields_, name) > 0; };
  for (const FieldFormat& field : format.fields) {
    if (field.is_common()) continue;
    formats_.add(format.system, format.name, field.name, field.type);
    // The length of a stack is in another field.
    if (is_named(field.name) || (field.name == "size" && is_named("caller"))) kind.named.fields.push_back(field);
    const bool may_be_wide = field.element_size == 8 && !field.is_signed && field.kind != FieldKind::pointer;
    if (may_be_wide || field.place != FieldPlace::fixed) kind.doubtful.fields.push_back(field);
    kind.least_size = std::max(kind.least_size, std::size_t{field.offset} + field.size);
  }
  if (format.id >= kinds_.size()) kinds_.resize(std::size_t{format.id} + 1);
  kinds_[format.id] = std::make_unique<EventKind>(std::move(kind));
}

EventColumns::Values EventColumns::read(const EventKind& kind, ByteView payload, Wanted wanted) {
  Values values;
  bool whole = true;
  if (wanted.fields && wanted.only_named_fields) {
    std::uint64_t wide_numbers = filling_.wide_numbers;  // So that the named ones count once.
    whole = check_fields(kind, payload, wide_numbers);
    if (!kind.named.fields.empty()) {
      make_fields(kind.named, payload);
      values.fields = fields_;
    }
    filling_.wide_numbers = wide_numbers;
  } else if (wanted.fields) {
    whole = make_fields(*kind.format, payload);
    values.fields = fields_;
  }
  if (wanted.text) {
    whole = make_text(*kind.format, payload) && whole;
    values.text = text_;
  }
  if (!whole) ++damaged_;
  return values;
}

void EventColumns::pass_over(const EventKind& kind, ByteView payload, Wanted wanted) {
  if (!wanted.fields && !wanted.text) return;
  std::uint64_t unwanted = 0;
  if (check_fields(kind, payload, wanted.fields ? filling_.wide_numbers : unwanted)) return;
  if (wanted.fields || !make_text(*kind.format, payload)) ++damaged_;
}

std::vector<std::string> EventColumns::warnings() const { return payload_warnings(without_format_, damaged_); }

// These three return false if the payload is damaged.
bool EventColumns::check_fields(const EventKind& kind, ByteView payload, std::uint64_t& wide_numbers) {
  const EventFormat& format = payload.size() < kind.least_size ? *kind.format : kind.doubtful;
  if (format.fields.empty()) return true;
  return input_.catalog()->visit_fields(format, payload, [&wide_numbers](std::string_view, const FieldValue& value) {
    const auto* elements = std::get_if<std::span<const FieldScalar>>(&value);
    for (const FieldScalar& scalar : elements != nullptr ? *elements : std::span{&std::get<FieldScalar>(value), 1}) {
      const auto* bits = std::get_if<std::uint64_t>(&scalar);
      if (bits != nullptr && !fits_an_integer(*bits)) ++wide_numbers;
    }
  });
}

bool EventColumns::make_fields(const EventFormat& format, ByteView payload) {
  fields_ = '{';
  const bool whole = input_.catalog()->visit_fields(
      format, payload, [this](std::string_view name, const FieldValue& value) { append_field(name, value); });
  fields_ += '}';
  return whole;
}

bool EventColumns::make_text(const EventFormat& format, ByteView payload) {
  text_.clear();
  return input_.catalog()->append_text(format, payload, text_);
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
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) {
    (fields_ += '"').append(text) += '"';
    return;
  }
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
