#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "host/model/record.hpp"

// A sample stands for the events since the one before, which are its period. At a set rate the kernel varies the period
// from sample to sample, so only sums of periods tell where the events were.
namespace sonde {

// Shares are counted in millionths, as whole numbers, so that every host rounds alike.
constexpr std::int64_t whole_share = 1'000'000;

// Rounded down.
constexpr std::int64_t share_of(std::uint64_t part, std::uint64_t whole) {
  constexpr std::uint64_t scale = whole_share;
  for (; whole > UINT64_MAX / scale; whole /= 2) part /= 2;
  return whole == 0 ? 0 : static_cast<std::int64_t>(part * scale / whole);
}

// The smallest part that has this share.
constexpr std::uint64_t least_amount(std::int64_t share, std::uint64_t whole) {
  constexpr std::uint64_t scale = whole_share;
  const auto millionths = static_cast<std::uint64_t>(share);
  return whole / scale * millionths + (whole % scale * millionths + scale - 1) / scale;
}

// Some samples. Their amount is proportional to what they stand for, and every share is of amounts: nanoseconds off the
// CPU, or else the sum of their periods in the counter's unit. With equal periods, that makes it their number.
struct Weight {
  std::uint64_t amount = 0;
  std::uint64_t samples = 0;

  // Times come from the file, and a wrapped sum would pass for a small one.
  Weight& operator+=(const Weight& more) {
    amount += std::min(more.amount, UINT64_MAX - amount);
    samples += more.samples;
    return *this;
  }
  friend auto operator<=>(const Weight&, const Weight&) = default;
};

template <class What>
struct Weighed {
  What what;
  Weight weight;
};

// Largest first. Ties keep their order.
template <class Row>
void sort_by_weight(std::vector<Row>& rows) {
  std::ranges::stable_sort(rows, std::greater{}, &Row::weight);
}

template <class What>
std::vector<Weighed<What>> in_key_order(const std::map<What, Weight>& weights) {
  std::vector<Weighed<What>> list;
  list.reserve(weights.size());
  for (const auto& [what, weight] : weights) list.push_back({what, weight});
  return list;
}

template <class What>
std::vector<Weighed<What>> largest_first(const std::map<What, Weight>& weights) {
  auto list = in_key_order(weights);
  sort_by_weight(list);
  return list;
}

// Without a recorded period, all of a counter's samples count alike.
inline std::uint64_t period_of(const Sample& sample) { return sample.period.value_or(1); }

// Periods come from the file, so their sum can pass 64 bits.
struct PeriodSum {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  void add(std::uint64_t period) {
    low += period;
    if (low < period) ++high;
  }
  std::uint64_t saturated() const { return high == 0 ? low : UINT64_MAX; }
  friend auto operator<=>(const PeriodSum&, const PeriodSum&) = default;
};

std::int64_t share_of(const PeriodSum& part, const PeriodSum& whole);

// The periods of one counter's samples. When all have been added, it turns any part of them into an amount that is
// proportional to their sum and fits 64 bits.
class Periods {
 public:
  void add(std::optional<std::uint64_t> recorded) {
    const auto period = recorded.value_or(1);
    vary_ = vary_ || (last_ && period != *last_);
    any_missing_ = any_missing_ || !recorded;
    last_ = period;
    whole_.add(period);
  }

  bool vary() const { return vary_; }
  bool any_missing() const { return any_missing_; }
  // The number of samples, if the periods are equal.
  std::uint64_t amount_of(const PeriodSum& part, std::uint64_t samples) const;
  // How many events an amount of 1 stands for.
  std::uint64_t unit() const;

 private:
  PeriodSum whole_;
  std::optional<std::uint64_t> last_;
  bool vary_ = false;
  bool any_missing_ = false;
};

// Samples that add up: those of one counter, and either on the CPU or timed off it.
struct CounterId {
  std::uint32_t number = 0;  // Sample::counter.
  bool timed = false;
  friend auto operator<=>(const CounterId&, const CounterId&) = default;
};

inline CounterId counter_of(const Sample& sample) { return {sample.counter, sample.leaves_cpu}; }

// Weighs samples in rows, which the caller numbers from 0 as an Interner does. A row's samples are all of one counter.
class SampleTally {
 public:
  SampleTally() = default;
  SampleTally(const SampleTally&) = delete;
  SampleTally& operator=(const SampleTally&) = delete;

  // A sample that leaves the CPU only opens its row: it counts once add_wait() has its time.
  void add(std::uint32_t row, const Sample& sample);
  void add_wait(std::uint32_t row, std::uint64_t duration_ns);

  // These are final once every sample has been added.
  const std::map<CounterId, Periods>& counters() const { return counters_; }
  CounterId counter_of(std::uint32_t row) const { return rows_[row].counter->first; }
  Weight weight_of(std::uint32_t row) const;
  // With the plain sum of its periods or waits as the amount.
  Weight sum_of(std::uint32_t row) const { return {rows_[row].sum.saturated(), rows_[row].samples}; }

 private:
  struct Row {
    std::map<CounterId, Periods>::iterator counter;
    PeriodSum sum{};
    std::uint64_t samples = 0;
  };

  std::map<CounterId, Periods> counters_;
  std::vector<Row> rows_;
};

}  // namespace sonde
