#include "host/analysis/count_table.hpp"

#include <linux/perf_event.h>

#include <charconv>
#include <cmath>
#include <map>

#include "common/base/error.hpp"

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

}  // namespace sonde
