#include "host/pass/summary.hpp"

#include <algorithm>
#include <set>

#include "host/pass/pass.hpp"

namespace sonde {
namespace {

// Only samples tell of whole stacks, so they are needed until one has a copy, or no counter is left that makes any.
class StackCopySearch final : public Observer {
 public:
  explicit StackCopySearch(Pass& pass) : pass_{pass} { pass.attach(*this); }

  Need need() const override {
    const Device& device = pass_.device();
    return {.only_counts = device.masks_stacks || pass_.summary().has_stack_copies ||
                           without_copies_.size() >= device.counters.size()};
  }

  void on_sample(const Record&, const Sample& sample) override {
    if (!sample.user) without_copies_.insert(sample.counter);
    if (need().only_counts) pass_.ask_needs();
  }

 private:
  Pass& pass_;
  std::set<std::uint32_t> without_copies_;
};

}  // namespace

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

Summary summarize(Input& input) {
  Pass pass{input};
  StackCopySearch search{pass};
  pass.run();
  Summary summary = pass.summary();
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
  std::map<std::uint32_t, std::uint64_t> samples;
  for (const auto& [number, counter] : summary.counters) samples[number] = counter.samples;
  for (std::uint32_t counter = 0; counter < device.counters.size(); ++counter) samples.try_emplace(counter, 0);
  return samples;
}

}  // namespace sonde
