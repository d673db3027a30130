#include <algorithm>

#include <fmt/core.h>

#include "host/output/counts.hpp"
#include "host/output/table.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

std::string count_value_text(const CountRow& row, double value) {
  if (row.unit == "ns") return fmt::format("{:.3f} ms", value / 1e6);
  return row.unit.empty() ? fmt::format("{:.0f}", value) : fmt::format("{:.3f} {}", value, row.unit);
}

// For instructions, if cycles were counted on the same PMU and CPU, and in the same modes.
std::optional<double> per_cycle(const CountTable& table, const CountRow& row) {
  constexpr std::string_view word = "instructions";
  const auto place = row.name.find(word);
  if (place == std::string::npos) return std::nullopt;
  const auto name = std::string{row.name}.replace(place, word.size(), "cycles");
  const auto cycles =
      std::ranges::find_if(table.rows, [&](const CountRow& each) { return each.name == name && each.cpu == row.cpu; });
  if (cycles == table.rows.end() || cycles->value.value_or(0) == 0) return std::nullopt;
  return *row.value / *cycles->value;
}

std::string count_note(const CountTable& table, const CountRow& row) {
  if (!row.value) {
    return fmt::format("{}it never got onto the PMU; count fewer events, or for longer",
                       row.running_ns > 0 ? "on some CPUs " : "");
  }
  std::string note;
  if (row.is_scaled()) {
    // Rounded down, so that an estimate never claims the whole time.
    const auto tenths = static_cast<double>(row.running_ns) * 1000 / static_cast<double>(row.enabled_ns);
    note = fmt::format("scaled up from {:.1f}% of the time", static_cast<int>(tenths) / 10.0);
  }
  if (const auto ratio = per_cycle(table, row))
    note += fmt::format("{}{:.2f} a cycle", note.empty() ? "" : "; ", *ratio);
  return note;
}

}  // namespace

void write_counts_text(const CountTable& table, CountSpan span, Writer& out) {
  constexpr auto right = TextTable::Align::right;
  const auto seconds = static_cast<double>(table.to_ns - table.from_ns) / 1e9;
  out.write(span == CountSpan::total
                ? fmt::format("In all, over {} s\n", seconds_text(table.to_ns - table.from_ns))
                : fmt::format("From {} to {} s\n", seconds_text(table.from_ns), seconds_text(table.to_ns)));
  TextTable text{{{"count", right}, {"a second", right}, {"counter"}, {""}}};
  for (const CountRow& row : table.rows) {
    text.add_row({row.value ? count_value_text(row, *row.value) : "unknown",
                  row.value && seconds > 0 ? count_value_text(row, *row.value / seconds) : "-",
                  row.cpu ? fmt::format("{} on CPU {}", row.name, *row.cpu) : row.name, count_note(table, row)});
  }
  text.write(out);
  if (span == CountSpan::interval) out.write("\n");
}

}  // namespace sonde
