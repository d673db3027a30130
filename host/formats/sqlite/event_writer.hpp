#pragma once

#include "host/formats/sqlite/event_selection.hpp"
#include "host/formats/sqlite/event_store.hpp"
#include "host/formats/sqlite/rows.hpp"
#include "host/pass/pass.hpp"

namespace sonde::sql {

// Which rows of `events` are wanted, and where. As it comes, all of them in the table.
struct EventTarget {
  EventSelection selection{};
  EventStore* store = nullptr;  // In place of the table.
};

// Makes the rows of `events`. One that is not selected costs no JSON and no text, but still counts in the warnings.
// Keeps the references.
class EventWriter {
 public:
  EventWriter(Filling& filling, Pass& pass, EventColumns& columns, const EventTarget& target);

  bool is_wanted() const { return table_.is_wanted(); }
  // For the event that the pass stands at.
  void add(const Record& record, ByteView payload, std::optional<std::uint32_t> thread);

 private:
  // A text, and its printable form for as long as it stays the same.
  struct PrintableText {
    SqlValue of(std::string_view text);

    std::string raw;
    std::string printed;
  };

  bool is_selected(const EventColumns::EventKind* kind, ByteView payload);
  void read_named_fields(const EventColumns::EventKind& kind, ByteView payload);

  Filling& filling_;
  Pass& pass_;
  EventColumns& columns_;
  const EventTarget& target_;
  TableWriter table_{filling_, "events"};
  EventColumns::Wanted wanted_;
  bool wants_time_;
  bool wants_task_;
  bool selects_all_;

  EventRow row_{};
  std::string time_;
  PrintableText comm_;
  std::string text_;
  // These go with EventSelection::fields. An array has no value.
  std::vector<std::optional<SqlValue>> field_values_;
  std::vector<std::string> field_texts_;
};

}  // namespace sonde::sql
