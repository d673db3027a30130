#include "host/pass/summary.hpp"

#include <algorithm>

namespace sonde {

void Summary::add(const Record& record) {
  if (std::holds_alternative<TraceEvent>(record.body)) {
    ++events;
  } else if (const auto* sample = std::get_if<Sample>(&record.body)) {
    ++samples;
    Counter& counter = counters[sample->counter];
    ++counter.samples;
    counter.periods.add(sample->period);
    has_stack_copies = has_stack_copies || (sample->user && !sample->user->stack.empty());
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
    counters[counter].samples += count;
  }
  first_time_ns = std::min(first_time_ns.value_or(UINT64_MAX), skipped.first_ns);
  last_time_ns = std::max(last_time_ns.value_or(0), skipped.last_ns);
}

std::string counter_name(const Device& device, std::uint32_t counter) {
  if (counter < device.counters.size() && !device.counters[counter].empty()) return device.counters[counter];
  return "counter-" + std::to_string(counter);
}

std::map<std::uint32_t, std::uint64_t> samples_of_all_counters(const Summary& summary, const Device& device) {
  std::map<std::uint32_t, std::uint64_t> samples;
  for (const auto& [number, counter] : summary.counters) samples[number] = counter.samples;
  for (std::uint32_t counter = 0; counter < device.counters.size(); ++counter) samples.try_emplace(counter, 0);
  return samples;
}

}  // namespace sonde
