#include "host/analysis/periods.hpp"

#include <algorithm>
#include <bit>

#include "host/analysis/share.hpp"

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
  return vary_ ? std::uint64_t{1} << excess_bits(whole_) : std::max<std::uint64_t>(last_, 1);
}

}  // namespace sonde
