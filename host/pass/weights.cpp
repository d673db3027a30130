#include "host/pass/weights.hpp"

#include <bit>

namespace sonde {
namespace {

// Below 64, since each carry takes a sample.
int excess_bits(const PeriodSum& whole) { return 64 - std::countl_zero(whole.high); }

std::uint64_t narrowed(const PeriodSum& part, const PeriodSum& whole) {
  const int bits = excess_bits(whole);
  return bits == 0 ? part.low : part.high << (64 - bits) | part.low >> bits;
}

}  // namespace

std::int64_t share_of(const PeriodSum& part, const PeriodSum& whole) {
  return share_of(narrowed(part, whole), narrowed(whole, whole));
}

std::uint64_t Periods::amount_of(const PeriodSum& part, std::uint64_t samples) const {
  return vary_ ? narrowed(part, whole_) : samples;
}

std::uint64_t Periods::unit() const {
  return vary_ ? std::uint64_t{1} << excess_bits(whole_) : std::max<std::uint64_t>(last_.value_or(1), 1);
}

void SampleTally::add(std::uint32_t row, const Sample& sample) {
  if (row == rows_.size()) rows_.push_back({counters_.try_emplace(sonde::counter_of(sample)).first});
  if (sample.leaves_cpu) return;
  Row& tally = rows_[row];
  tally.counter->second.add(sample.period);
  tally.sum.add(period_of(sample));
  ++tally.samples;
}

void SampleTally::add_wait(std::uint32_t row, std::uint64_t duration_ns) {
  rows_[row].sum.add(duration_ns);
  ++rows_[row].samples;
}

Weight SampleTally::weight_of(std::uint32_t row) const {
  const auto& [counter, sum, samples] = rows_[row];
  return counter->first.timed ? sum_of(row) : Weight{counter->second.amount_of(sum, samples), samples};
}

}  // namespace sonde
