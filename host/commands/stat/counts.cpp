#include "host/commands/stat/counts.hpp"

#include <linux/perf_event.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "common/base/error.hpp"
#include "host/output/json_value.hpp"
#include "host/output/table.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

double scale_of(const ResolvedCounter& counter) {
  double scale = 1;
  std::from_chars(counter.scale.data(), counter.scale.data() + counter.scale.size(), scale);
  return std::isfinite(scale) ? scale : 1;
}

std::string count_unit(const ResolvedCounter& counter) {
  const auto& choice = counter.choice;
  const bool is_clock = choice.type == PERF_TYPE_SOFTWARE &&
                        (choice.config == PERF_COUNT_SW_CPU_CLOCK || choice.config == PERF_COUNT_SW_TASK_CLOCK);
  return is_clock && counter.unit.empty() && counter.scale.empty() ? "ns" : counter.unit;
}

// uncore_imc_0 is a box of uncore_imc.
std::string family_of(const std::string& pmu) {
  const auto end = pmu.find_last_not_of("0123456789");
  return end != std::string::npos && pmu[end] == '_' ? pmu.substr(0, end) : pmu.substr(0, end + 1);
}

// Units of several kinds can have an event of one name.
std::string summed_name(const std::vector<ResolvedCounter>& counters, const ResolvedCounter& box) {
  const bool is_ambiguous = std::ranges::any_of(counters, [&](const ResolvedCounter& other) {
    return other.event == box.event && family_of(other.pmu) != family_of(box.pmu);
  });
  return is_ambiguous ? family_of(box.pmu) + "/" + box.event + "/" : box.event;
}

// For each counter, the first of those that share its row. An event that was asked for twice has two rows.
std::vector<std::size_t> row_leaders(const std::vector<ResolvedCounter>& counters, bool per_cpu) {
  std::map<std::pair<std::string, std::string>, std::size_t> uses;                   // By event and PMU.
  std::map<std::tuple<std::string, std::string, std::size_t>, std::size_t> leaders;  // By event, family and use.
  std::vector<std::size_t> result;
  for (const auto& counter : counters) {
    const auto index = result.size();
    const auto use = uses[{counter.event, counter.pmu}]++;
    const bool merges = counter.choice.shared && !per_cpu;
    result.push_back(merges ? leaders.try_emplace({counter.event, family_of(counter.pmu), use}, index).first->second
                            : index);
  }
  return result;
}

std::uint64_t growth(std::uint64_t earlier, std::uint64_t later) { return later - std::min(earlier, later); }

// Each reading is scaled by itself, since CPUs and boxes share out their counters apart.
void add_reading(CountRow& row, const wire::CounterReading& earlier, const wire::CounterReading& later, double scale) {
  const auto count = growth(earlier.count, later.count);
  const auto running_ns = growth(earlier.running_ns, later.running_ns);
  const auto enabled_ns = std::max(growth(earlier.enabled_ns, later.enabled_ns), running_ns);
  row.count += count;
  row.enabled_ns += enabled_ns;
  row.running_ns += running_ns;
  if (running_ns == 0 && enabled_ns != 0) row.value.reset();
  if (!row.value) return;
  const auto stretch = running_ns == 0 ? 1 : static_cast<double>(enabled_ns) / static_cast<double>(running_ns);
  *row.value += static_cast<double>(count) * stretch * scale;
}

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

CountTable count_table(const std::vector<ResolvedCounter>& counters, const wire::Counts& earlier,
                       const wire::Counts& later, bool per_cpu) {
  const auto matches = [&](const wire::CounterReading& a, const wire::CounterReading& b) {
    return a.counter == b.counter && a.cpu == b.cpu && a.counter < counters.size();
  };
  if (!std::ranges::equal(earlier.readings, later.readings, matches)) {
    throw SetupError{"the device sent counts that were not asked for", "use a sonded of this release"};
  }
  const auto leaders = row_leaders(counters, per_cpu);
  std::map<std::pair<std::size_t, std::optional<std::uint32_t>>, CountRow> rows;
  for (std::size_t i = 0; i < later.readings.size(); ++i) {
    const auto& reading = later.readings[i];
    const auto& counter = counters[reading.counter];
    const auto cpu = per_cpu ? reading.cpu : std::nullopt;
    const auto leader = leaders[reading.counter];
    CountRow& row = rows[{leader, cpu}];
    if (row.name.empty()) {
      row.name = std::ranges::count(leaders, leader) > 1 ? summed_name(counters, counter) : counter.choice.name;
    }
    row.cpu = cpu;
    row.unit = count_unit(counter);
    add_reading(row, earlier.readings[i], reading, scale_of(counter));
  }
  CountTable table{earlier.elapsed_ns, std::max(earlier.elapsed_ns, later.elapsed_ns), {}};
  for (auto& [key, row] : rows) table.rows.push_back(std::move(row));
  return table;
}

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

void write_counts_json(const CountTable& table, CountSpan span, Writer& out) {
  Json rows = Json::array();
  for (const CountRow& row : table.rows) {
    const bool is_whole = row.value && !row.is_scaled() && *row.value == static_cast<double>(row.count);
    rows.push_back({{"name", row.name},
                    {"cpu", or_null(row.cpu)},
                    {"value", is_whole ? Json(row.count) : or_null(row.value)},
                    {"unit", text_or_null(row.unit)},
                    {"scaled", row.is_scaled()},
                    {"count", row.count},
                    {"enabled_ns", row.enabled_ns},
                    {"running_ns", row.running_ns}});
  }
  const Json line{{"kind", span == CountSpan::total ? "total" : "interval"},
                  {"from_ns", table.from_ns},
                  {"to_ns", table.to_ns},
                  {"counters", std::move(rows)}};
  out.write(json_text(line) + '\n');
}

}  // namespace sonde
