#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string_view>

namespace sonde::sql {

// A value as a table holds it. They are ordered as in SQLite.
struct SqlValue {
  enum class Type : std::uint8_t { null, integer, text };

  static SqlValue of(std::int64_t number) { return {Type::integer, number, {}}; }
  static SqlValue of(std::string_view text) { return {Type::text, 0, text}; }

  Type type = Type::null;
  std::int64_t number = 0;
  std::string_view text;

  friend auto operator<=>(const SqlValue&, const SqlValue&) = default;
};

// The columns of `events`, in their order.
namespace event_column {
enum : std::size_t { id, time_ns, cpu, pid, tid, comm, thread_id, system, event, fields, text, count };

inline constexpr std::array<std::string_view, count> names{"id",        "time_ns", "cpu",   "pid",    "tid", "comm",
                                                           "thread_id", "system",  "event", "fields", "text"};
constexpr bool holds_text(std::size_t column) { return column == comm || column >= system; }
}  // namespace event_column

using EventRow = std::array<SqlValue, event_column::count>;

}  // namespace sonde::sql
