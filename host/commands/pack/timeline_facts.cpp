#include "host/commands/pack/timeline_facts.hpp"

#include "host/formats/packed/entries.hpp"

namespace sonde {
namespace {

// Enough to show whether the original had a filter, where the chosen time is too short for that.
constexpr std::uint64_t most_events_past_the_end = 200'000;

template <class Item>
void fit_in_a_list(std::vector<Item>& items) {
  items.resize(std::min(items.size(), packed::most_list_items));
}

}  // namespace

TimelineFacts::TimelineFacts(Pass& pass, PackFacts& facts)
    : pass_{pass}, facts_{facts}, builder_{pass.input(), pass.machine()} {}

bool TimelineFacts::take(const Record& record) {
  const bool is_early = record.time_ns < facts_.from_ns.value_or(0);
  const bool begins = !is_early && begin();
  const auto* event = std::get_if<TraceEvent>(&record.body);
  const auto* sample = std::get_if<Sample>(&record.body);
  const bool is_event = event != nullptr || (sample != nullptr && !sample->tracepoint.empty());
  if (is_event && record.time_ns > facts_.to_ns.value_or(UINT64_MAX)) ++events_past_the_end_;
  if (is_early && event != nullptr) {
    builder_.on_early_event(record, *event);
  } else if (events_past_the_end_ <= most_events_past_the_end) {
    builder_.observe(record);
  }
  return (!is_early && note_first_switch()) || begins;
}

bool TimelineFacts::chooses(const Task& task) const {
  return std::ranges::all_of(facts_.ids, [&](std::int32_t id) { return task.has_id(id); });
}

bool TimelineFacts::begin() {
  if (std::exchange(has_begun_, true) || !facts_.from_ns) return false;
  builder_.describe_start(facts_, *facts_.from_ns);
  std::erase_if(facts_.threads_at_start,
                [&](const auto& thread) { return !chooses(pass_.machine().task_of(std::nullopt, thread.tid)); });
  if (!facts_.ids.empty()) facts_.levels_at_start.clear();
  fit_in_a_list(facts_.threads_at_start);
  return true;
}

bool TimelineFacts::note_first_switch() {
  const auto first_ns = builder_.first_switch_ns();
  if (facts_.first_switch_ns || !first_ns || *first_ns > facts_.to_ns.value_or(UINT64_MAX)) return false;
  facts_.first_switch_ns = std::max(*first_ns, facts_.from_ns.value_or(0));
  return true;
}

void TimelineFacts::finish() {
  const Timeline timeline = builder_.finish();
  if (builder_.last_event_ns() < facts_.from_ns.value_or(1)) return;
  facts_.last_event_ns = std::min(builder_.last_event_ns(), facts_.to_ns.value_or(UINT64_MAX));
  facts_.has_wake_ups = timeline.has_wake_ups;
  facts_.is_filtered = timeline.is_filtered;
  for (const auto& thread : timeline.threads) {
    if (thread.partly_seen && chooses({thread.pid, thread.tid, std::nullopt})) facts_.partly_seen.push_back(thread.tid);
  }
  std::ranges::sort(facts_.partly_seen);
  fit_in_a_list(facts_.partly_seen);
}

}  // namespace sonde
