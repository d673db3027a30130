#pragma once

#include <concepts>
#include <optional>
#include <tuple>

#include "common/abi/target.hpp"
#include "host/formats/input.hpp"
#include "host/formats/sqlite/database.hpp"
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

  // One value for each of the table's columns, in their order. A tuple stands for several.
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
  void bind(Column& column, TargetAddress address);
  void bind_null(const Column& column);
  void bind_signed(const Column& column, std::int64_t number);
  void bind_unsigned(Column& column, std::uint64_t number);
  void bind_held_text(const Column& column);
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
  };
  // They last until the next payload is read.
  struct Values {
    std::optional<std::string_view> system;
    std::optional<std::string_view> event;
    std::optional<std::string_view> fields;  // A JSON object.
    std::optional<std::string_view> text;
  };

  EventColumns(Filling& filling, Input& input) : filling_{filling}, input_{input}, formats_{filling, "formats"} {}

  Values read(ByteView payload, Wanted wanted);
  std::vector<std::string> warnings() const;

 private:
  void note(const EventFormat& format);
  void append_field(std::string_view name, const FieldValue& value);
  void append_scalar(const FieldScalar& value);
  void append_string(std::string_view text);

  Filling& filling_;
  Input& input_;
  TableWriter formats_;
  std::vector<const EventFormat*> seen_;  // By ID.
  std::string fields_;
  std::string text_;
  std::string printable_;
  std::uint64_t without_format_ = 0;
  std::uint64_t damaged_ = 0;
};

}  // namespace sonde::sql
