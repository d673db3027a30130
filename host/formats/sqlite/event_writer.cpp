#include "host/formats/sqlite/event_writer.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace sonde::sql {
namespace {

template <class Number>
SqlValue integer_or_null(const std::optional<Number>& number) {
  return number ? SqlValue::of(std::int64_t{*number}) : SqlValue{};
}

SqlValue hex_value(std::uint64_t number, std::string& room) {
  room.clear();
  append_wide_hex(room, number);
  return SqlValue::of(room);
}

SqlValue unsigned_value(std::uint64_t number, std::string& room) {
  return fits_an_integer(number) ? SqlValue::of(static_cast<std::int64_t>(number)) : hex_value(number, room);
}

SqlValue text_value(std::string_view text, std::string& room) {
  room.clear();
  append_printable(room, text, Newlines::keep);
  return SqlValue::of(room);
}

// What ->> finds in the JSON of EventColumns.
SqlValue scalar_value(const FieldScalar& value, std::string& room) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return SqlValue::of(*number);
  if (const auto* bits = std::get_if<std::uint64_t>(&value)) return unsigned_value(*bits, room);
  if (const auto* address = std::get_if<TargetAddress>(&value)) return hex_value(value_of(*address), room);
  if (const auto* text = std::get_if<std::string_view>(&value)) return text_value(*text, room);
  return {};
}

}  // namespace

SqlValue EventWriter::PrintableText::of(std::string_view text) {
  return text == raw ? SqlValue::of(printed) : text_value(raw = text, printed);
}

EventWriter::EventWriter(Filling& filling, Pass& pass, EventColumns& columns, const EventTarget& target)
    : filling_{filling},
      pass_{pass},
      columns_{columns},
      target_{target},
      wanted_{filling.demand.has("events", "fields"), filling.demand.has("events", "text"),
              target.selection.only_named_fields},
      wants_time_{filling.demand.has("events", "time_ns")},
      wants_task_{filling.demand.has("events", "pid") || filling.demand.has("events", "tid") ||
                  filling.demand.has("events", "comm")},
      selects_all_{std::ranges::any_of(target.selection.scans, [](const auto& scan) { return scan.empty(); })},
      field_texts_(target.selection.fields.size()) {}

void EventWriter::add(const Record& record, ByteView payload, std::optional<std::uint32_t> thread) {
  const EventColumns::EventKind* kind = columns_.kind_of_event(payload);
  if (!is_wanted()) return;
  row_[event_column::id] = SqlValue::of(static_cast<std::int64_t>(pass_.summary().events - 1));
  if (wants_time_) {
    row_[event_column::time_ns] = unsigned_value(record.time_ns, time_);
    if (!fits_an_integer(record.time_ns)) ++filling_.wide_numbers;
  }
  row_[event_column::cpu] = integer_or_null(record.cpu);
  if (wants_task_) {
    const Task& task = pass_.task();
    row_[event_column::pid] = integer_or_null(task.pid);
    row_[event_column::tid] = integer_or_null(task.tid);
    row_[event_column::comm] = task.comm ? comm_.of(*task.comm) : SqlValue{};
  }
  row_[event_column::thread_id] = integer_or_null(thread);
  row_[event_column::system] = kind != nullptr ? SqlValue::of(kind->system) : SqlValue{};
  row_[event_column::event] = kind != nullptr ? SqlValue::of(kind->name) : SqlValue{};

  if (!selects_all_ && !is_selected(kind, payload)) {
    if (kind != nullptr) columns_.pass_over(*kind, payload, wanted_);
    return;
  }
  if (wanted_.fields || wanted_.text) {
    const auto values = kind != nullptr ? columns_.read(*kind, payload, wanted_) : EventColumns::Values{};
    row_[event_column::fields] = values.fields ? SqlValue::of(*values.fields) : SqlValue{};
    row_[event_column::text] = values.text ? text_value(*values.text, text_) : SqlValue{};
  }
  target_.store != nullptr ? target_.store->add(row_) : table_.add(row_);
}

bool EventWriter::is_selected(const EventColumns::EventKind* kind, ByteView payload) {
  const bool has_named_fields = kind != nullptr && !kind->named.fields.empty();
  field_values_.clear();
  const auto may_hold = [&](const RowCondition& condition) {
    if (condition.column < event_column::count) return condition.may_hold(row_[condition.column]);
    if (!has_named_fields) return false;
    if (field_values_.empty()) read_named_fields(*kind, payload);
    const auto& value = field_values_[condition.column - event_column::count];
    return !value || condition.may_hold(*value);
  };
  return std::ranges::any_of(target_.selection.scans,
                             [&](const auto& conditions) { return std::ranges::all_of(conditions, may_hold); });
}

void EventWriter::read_named_fields(const EventColumns::EventKind& kind, ByteView payload) {
  field_values_.assign(field_texts_.size(), SqlValue{});
  pass_.input().catalog()->visit_fields(kind.named, payload, [this](std::string_view name, const FieldValue& value) {
    const auto* scalar = std::get_if<FieldScalar>(&value);
    for (std::size_t i = 0; i < field_values_.size(); ++i) {
      if (target_.selection.fields[i] != name) continue;
      // A name that a format has twice is left to SQLite, as an array is.
      const bool is_first = field_values_[i] && field_values_[i]->type == SqlValue::Type::null;
      field_values_[i] =
          scalar != nullptr && is_first ? std::optional{scalar_value(*scalar, field_texts_[i])} : std::nullopt;
    }
  });
}

}  // namespace sonde::sql
