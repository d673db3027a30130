#pragma once

#include <compare>
#include <cstdint>

#include "host/model/record.hpp"

// A sample stands for the events since the one before, which are its period. At a set rate the kernel varies the period
// from sample to sample, so only sums of periods tell where the events were.
namespace sonde {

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
  friend auto operator<=>(const PeriodSum&, const PeriodSum&) = default;
};

// In millionths, as in share.hpp.
std::int64_t share_of(const PeriodSum& part, const PeriodSum& whole);

// The periods of one counter's samples. When all have been added, it turns any part of them into an amount that is
// proportional to their sum and fits 64 bits.
class Periods {
 public:
  void add(std::uint64_t period) {
    vary_ = vary_ || (any_ && period != last_);
    any_ = true;
    last_ = period;
    whole_.add(period);
  }

  bool vary() const { return vary_; }
  // The number of samples, if the periods are equal.
  std::uint64_t amount_of(const PeriodSum& part, std::uint64_t samples) const;
  // How many events an amount of 1 stands for.
  std::uint64_t unit() const;

 private:
  PeriodSum whole_;
  std::uint64_t last_ = 0;
  bool any_ = false;
  bool vary_ = false;
};

}  // namespace sonde
