#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <set>
#include <tuple>

#include "common/abi/target.hpp"
#include "host/formats/input.hpp"
#include "host/formats/sqlite/database.hpp"
#include "host/formats/sqlite/event_row.hpp"
#include "host/formats/sqlite/schema.hpp"

// From the model's values to the rows of a table.
namespace sonde::sql {

// SQLite's integers are signed, and it would round a larger one to a double.
constexpr bool fits_an_integer(std::uint64_t number) { return number <= std::uint64_t{INT64_MAX}; }
// "0x" and all 16 digits, so that the order of the texts is that of the numbers.
void append_wide_hex(std::string& out, std::uint64_t number);

inline std::optional<std::string_view> null_if_empty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional{text};
}

// What the writers of one database share.
struct Filling {
  Database& database;
  const TableDemand& demand;
  std::uint64_t wide_numbers = 0;  // Those that had to be stored as text.
};

// Adds rows to a table, with only its keys and the columns in demand. Text is made printable, and so valid UTF-8.
class TableWriter {
 public:
  TableWriter(Filling& filling, std::string_view table);

  bool is_wanted() const { return insert_.has_value(); }

  // One value for each of the table's columns, in their order. A tuple or an EventRow stands for several.
  template <class... Values>
  void add(const Values&... values) {
    if (!insert_) return;
    column_ = 0;
    (put(values), ...);
    insert();
  }

 private:
  struct Column {
    int parameter = 0;  // 0 if it is left out.
    std::string text;
  };

  template <class... Values>
  void put(const std::tuple<Values...>& values) {
    std::apply([this](const auto&... value) { (this->put(value), ...); }, values);
  }
  void put(const EventRow& row) {
    for (const SqlValue& value : row) put(value);
  }
  template <class Value>
  void put(const Value& value) {
    Column& column = columns_.at(column_++);
    if (column.parameter != 0) bind(column, value);
  }

  template <class Value>
  void bind(Column& column, const std::optional<Value>& value) {
    value ? bind(column, *value) : bind_null(column);
  }
  template <std::integral Number>
  void bind(Column& column, Number number) {
    if constexpr (std::is_signed_v<Number>) {
      bind_signed(column, number);
    } else {
      bind_unsigned(column, number);
    }
  }
  void bind(Column& column, std::string_view text);
  void bind(const Column& column, const SqlValue& value);
  void bind(Column& column, TargetAddress address);
  void bind_null(const Column& column);
  void bind_signed(const Column& column, std::int64_t number);
  void bind_unsigned(Column& column, std::uint64_t number);
  void bind_held_text(const Column& column, std::string_view text);
  void insert();

  Filling& filling_;
  std::vector<Column> columns_;
  std::size_t column_ = 0;
  std::optional<Statement> insert_;
};

// Turns the payloads of events, and of tracepoints' samples, into columns, and fills `formats`.
class EventColumns {
 public:
  struct Wanted {
    bool fields = false;
    bool text = false;
    bool only_named_fields = false;  // An event that has none of them then has no JSON at all.
  };
  // They last until the next payload is read.
  struct Values {
    std::optional<std::string_view> fields;  // A JSON object, which is printable.
    std::optional<std::string_view> text;
  };
  // What is worked out once for a format.
  struct EventKind {
    const EventFormat* format = nullptr;
    std::string system;  // These two are printable.
    std::string name;
    EventFormat named;           // The format with only the named fields,
    EventFormat doubtful;        // and with only those that may be wide, or lie outside a payload
    std::size_t least_size = 0;  // of this size.
    bool has_events = false;
  };

  // Keeps the references.
  EventColumns(Filling& filling, Input& input, const std::vector<std::string>& named_fields)
      : filling_{filling}, input_{input}, named_fields_{named_fields}, formats_{filling, "formats"} {}

  // Null if the payload has no format. It lasts until the next call of either.
  const EventKind* kind_of_event(ByteView payload);
  const EventKind* kind_of_sample(ByteView payload) { return kind_of(payload); }

  Values read(const EventKind& kind, ByteView payload, Wanted wanted);
  // Only counts what read() would warn of. If the fields are whole, it takes the text to be so too.
  void pass_over(const EventKind& kind, ByteView payload, Wanted wanted);

  // Of the events, not the samples, each once, in the order in which they came.
  const std::vector<std::string>& event_names() const { return event_names_; }
  std::vector<std::string> warnings() const;

 private:
  EventKind* kind_of(ByteView payload);
  void note(const EventFormat& format);
  bool check_fields(const EventKind& kind, ByteView payload, std::uint64_t& wide_numbers);
  bool make_fields(const EventFormat& format, ByteView payload);
  bool make_text(const EventFormat& format, ByteView payload);
  void append_field(std::string_view name, const FieldValue& value);
  void append_scalar(const FieldScalar& value);
  void append_string(std::string_view text);

  Filling& filling_;
  Input& input_;
  const std::vector<std::string>& named_fields_;
  TableWriter formats_;
  std::vector<std::unique_ptr<EventKind>> kinds_;  // By ID.
  std::vector<std::string> event_names_;
  std::set<std::string> known_names_;
  std::string fields_;
  std::string text_;
  std::string printable_;
  std::uint64_t without_format_ = 0;
  std::uint64_t damaged_ = 0;
};

}  // namespace sonde::sql
