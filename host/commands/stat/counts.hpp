#pragma once

#include "common/pmu/resolve.hpp"
#include "host/output/writer.hpp"

// What a device's counters counted between two readings.
namespace sonde {

struct CountRow {
  std::string name;
  std::optional<std::uint32_t> cpu;
  std::string unit;         // Empty for a number of events.
  std::uint64_t count = 0;  // As counted.
  // In the unit, and scaled up to the whole time. Nothing if a part of it never got onto its PMU.
  std::optional<double> value = 0;
  std::uint64_t enabled_ns = 0;  // Both are summed over CPUs and threads.
  std::uint64_t running_ns = 0;

  bool is_scaled() const { return running_ns < enabled_ns; }
};

struct CountTable {
  std::uint64_t from_ns = 0;
  std::uint64_t to_ns = 0;
  std::vector<CountRow> rows;  // In the order of the counters. One without readings has none.
};

// The boxes of an uncore event make one row, unless each CPU is to have its own. Throws if the readings are not those
// of these counters.
CountTable count_table(const std::vector<ResolvedCounter>& counters, const wire::Counts& earlier,
                       const wire::Counts& later, bool per_cpu);

enum class CountSpan : bool { interval, total };

void write_counts_text(const CountTable& table, CountSpan span, Writer& out);
// One line.
void write_counts_json(const CountTable& table, CountSpan span, Writer& out);

}  // namespace sonde
