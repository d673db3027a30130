#include "daemon/sources/clock.hpp"

#include <algorithm>
#include <mutex>

namespace sonde {
namespace {

// Not atomics: the oldest CPUs have none of 64 bits.
std::mutex clock_mutex;
std::int64_t clock_offset_ns = 0;
std::int64_t latest_reading_ns = 0;

}  // namespace

std::uint64_t now_ns() {
  const std::lock_guard lock{clock_mutex};
  latest_reading_ns = std::max(latest_reading_ns, monotonic_ns() + clock_offset_ns);
  return static_cast<std::uint64_t>(latest_reading_ns);
}

void reset_clock_offset(std::int64_t offset_ns) {
  const std::lock_guard lock{clock_mutex};
  clock_offset_ns = offset_ns;
  latest_reading_ns = 0;
}

void adjust_clock_offset(std::int64_t offset_ns) {
  const std::lock_guard lock{clock_mutex};
  clock_offset_ns = offset_ns;
}

}  // namespace sonde
