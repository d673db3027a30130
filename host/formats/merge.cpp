#include "host/formats/merge.hpp"

#include <algorithm>

namespace sonde {

void Merge::add(std::unique_ptr<Run> run, std::uint64_t first_time_ns) {
  if (first_was_taken_) advance_first();
  heap_.push_back({{first_time_ns, 0, runs_added_++}, nullptr, std::move(run)});
  std::ranges::push_heap(heap_, [](const Head& a, const Head& b) { return b.key.is_before(a.key); });
}

const Record* Merge::next(std::uint64_t limit_ns) {
  if (first_was_taken_) advance_first();
  while (!heap_.empty() && heap_.front().key.time_ns <= limit_ns) {
    if (heap_.front().key.rank != 0) {
      first_was_taken_ = true;
      return heap_.front().record;
    }
    advance_first();
  }
  return nullptr;
}

void Merge::advance_first() {
  first_was_taken_ = false;
  Head& first = heap_.front();
  first.record = first.run->next();
  if (first.record != nullptr) {
    first.key.time_ns = first.record->time_ns;
    first.key.rank = first.record->cpu ? std::uint64_t{*first.record->cpu} + 2 : 1;
  } else {
    first.swap(heap_.back());
    heap_.pop_back();
  }
  sink_first();
}

// The standard library can only pop and push again, which costs most where the head moves least.
void Merge::sink_first() {
  const auto size = heap_.size();
  for (std::size_t at = 0, child = 1; child < size; at = child, child = 2 * at + 1) {
    if (child + 1 < size && heap_[child + 1].key.is_before(heap_[child].key)) ++child;
    if (heap_[at].key.is_before(heap_[child].key)) return;
    heap_[at].swap(heap_[child]);
  }
}

}  // namespace sonde
