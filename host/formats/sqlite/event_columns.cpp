#include "host/formats/sqlite/event_columns.hpp"

#include <utility>

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "host/output/warnings.hpp"

namespace sonde::sql {

EventColumns::Values EventColumns::read(ByteView payload, Wanted wanted) {
  EventCatalog* catalog = input_.catalog();
  const EventFormat* format = catalog != nullptr ? catalog->format_of(payload) : nullptr;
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
