#pragma once

#include <cstdint>
#include <string_view>

namespace sonde {

// The periods of one counter's samples. At a set frequency the kernel spaces samples evenly in time, so their number
// tells where time went, and only their periods tell where the events were.
class Periods {
 public:
  void add(std::uint64_t period) {
    vary_ = vary_ || (any_ && period != last_);
    any_ = true;
    last_ = period;
  }
  // False where counting them gives the same shares, and for clocks and cycles, which are sampled to learn about time.
  bool weigh_samples_of(std::string_view counter_name) const;

 private:
  std::uint64_t last_ = 0;
  bool any_ = false;
  bool vary_ = false;
};

}  // namespace sonde
