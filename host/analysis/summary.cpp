#include "host/analysis/summary.hpp"

#include <algorithm>

namespace sonde {

void Summary::add(const Record& record) {
  if (std::holds_alternative<TraceEvent>(record.body)) {
    ++events;
  } else if (const auto* sample = std::get_if<Sample>(&record.body)) {
    ++samples;
    ++samples_by_counter[sample->counter];
  } else {
    if (const auto* loss = std::get_if<Loss>(&record.body)) losses.add(*loss);
    return;
  }
  first_time_ns = std::min(first_time_ns.value_or(UINT64_MAX), record.time_ns);
  last_time_ns = std::max(last_time_ns.value_or(0), record.time_ns);
}

void Summary::add(const Skipped& skipped) {
  if (!skipped.any()) return;
  events += skipped.events;
  for (const auto& [counter, count] : skipped.samples_by_counter) {
    samples += count;
    samples_by_counter[counter] += count;
  }
  first_time_ns = std::min(first_time_ns.value_or(UINT64_MAX), skipped.first_ns);
  last_time_ns = std::max(last_time_ns.value_or(0), skipped.last_ns);
}

Summary summarize(Input& input) {
  Summary summary;
  input.need_only({.only_counts = true});
  while (const Record* record = input.next()) summary.add(*record);
  summary.add(input.skipped());
  if (EventCatalog* catalog = input.catalog()) {
    for (const auto* format : catalog->formats()) {
      ++summary.formats.at(static_cast<std::size_t>(catalog->support_of(*format).level));
    }
  }
  return summary;
}

std::string counter_name(const Device& device, std::uint32_t counter) {
  if (counter < device.counters.size() && !device.counters[counter].empty()) return device.counters[counter];
  return "counter-" + std::to_string(counter);
}

std::map<std::uint32_t, std::uint64_t> samples_of_all_counters(const Summary& summary, const Device& device) {
  auto samples = summary.samples_by_counter;
  for (std::uint32_t counter = 0; counter < device.counters.size(); ++counter) samples.try_emplace(counter, 0);
  return samples;
}

}  // namespace sonde
