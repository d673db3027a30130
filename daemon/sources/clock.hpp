#pragma once

#include <cstdint>
#include <ctime>

namespace sonde {

inline std::int64_t as_ns(const timespec& time) { return std::int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec; }

inline std::int64_t clock_ns(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return as_ns(now);
}

inline std::int64_t monotonic_ns() { return clock_ns(CLOCK_MONOTONIC); }
inline std::int64_t wall_ns() { return clock_ns(CLOCK_REALTIME); }

// The recording's one clock. It is CLOCK_MONOTONIC, plus an offset on kernels that cannot stamp records with that.
std::uint64_t now_ns();
// Between recordings, when now_ns() may jump either way.
void reset_clock_offset(std::int64_t offset_ns);
// During one. Rather than step back, now_ns() stands still.
void adjust_clock_offset(std::int64_t offset_ns);

}  // namespace sonde
