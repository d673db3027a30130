#include "host/formats/perf_data/queue.hpp"

#include <algorithm>
#include <utility>

namespace sonde {
namespace {

struct LaterPerfEntry {
  bool operator()(const PerfDataQueue::Entry& a, const PerfDataQueue::Entry& b) const {
    return std::pair{a.time_ns, a.sequence} > std::pair{b.time_ns, b.sequence};
  }
};

// Not sizeof: the order must come out the same on every host.
std::size_t queued_size(const PerfDataQueue::Item& item) {
  constexpr std::size_t overhead = 96;
  const auto* record = std::get_if<HeldPerfRecord>(&item);
  return overhead + (record != nullptr ? record->body.size() : 0);
}

}  // namespace

void PerfDataQueue::push(Item item, std::uint64_t time_ns) {
  if (time_ns != 0) {
    // The record before may be the last of another CPU's ring, and so later than this one.
    place_untimed(std::min(previous_ns_, time_ns));
    previous_ns_ = time_ns;
    this_round_ns_ = std::max(this_round_ns_, time_ns);
    latest_ns_ = std::max(latest_ns_, time_ns);
  }
  bytes_ += queued_size(item);
  insert({time_ns, pushed_++, std::move(item)});
}

void PerfDataQueue::push_untimed(Item item) {
  bytes_ += queued_size(item);
  untimed_.push_back({0, pushed_++, std::move(item)});
  if (previous_ns_ == 0 || bytes_ > most_bytes) place_untimed(previous_ns_);
}

// Whatever was written before the last round's latest record has been copied by the end of this round. The lesser of
// the two rounds' times is taken so that one damaged time cannot let everything out.
void PerfDataQueue::finish_round() {
  place_untimed(previous_ns_);
  if (this_round_ns_ == 0) return;
  due_ns_ = std::min(last_round_ns_, this_round_ns_);
  last_round_ns_ = std::exchange(this_round_ns_, 0);
}

void PerfDataQueue::finish() {
  place_untimed(previous_ns_);
  due_ns_ = UINT64_MAX;
}

std::optional<PerfDataQueue::Entry> PerfDataQueue::pop() {
  if (heap_.empty() || (heap_.front().time_ns > due_ns_ && bytes_ <= most_bytes)) return std::nullopt;
  std::ranges::pop_heap(heap_, LaterPerfEntry{});
  std::optional entry{std::move(heap_.back())};
  heap_.pop_back();
  bytes_ -= queued_size(entry->item);
  return entry;
}

void PerfDataQueue::insert(Entry entry) {
  heap_.push_back(std::move(entry));
  std::ranges::push_heap(heap_, LaterPerfEntry{});
}

void PerfDataQueue::place_untimed(std::uint64_t time_ns) {
  for (auto& entry : untimed_) {
    entry.time_ns = time_ns;
    insert(std::move(entry));
  }
  untimed_.clear();
}

}  // namespace sonde
