#include "host/analysis/summary.hpp"

#include <algorithm>
#include <set>

namespace sonde {

void Summary::add(const Record& record) {
  if (std::holds_alternative<TraceEvent>(record.body)) {
    ++events;
  } else if (const auto* sample = std::get_if<Sample>(&record.body)) {
    ++samples;
    ++samples_by_counter[sample->counter];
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
    samples_by_counter[counter] += count;
  }
  first_time_ns = std::min(first_time_ns.value_or(UINT64_MAX), skipped.first_ns);
  last_time_ns = std::max(last_time_ns.value_or(0), skipped.last_ns);
}

Summary summarize(Input& input) {
  Summary summary;
  // Only samples tell of whole stacks, so blocks are unpacked until one has a copy, or no counter is left that makes
  // any.
  const Device& device = input.device();
  std::set<std::uint32_t> without_copies;
  while (!device.masks_stacks && !summary.has_stack_copies && without_copies.size() < device.counters.size()) {
    const Record* record = input.next();
    if (record == nullptr) break;
    summary.add(*record);
    const auto* sample = std::get_if<Sample>(&record->body);
    if (sample != nullptr && !sample->user) without_copies.insert(sample->counter);
  }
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
