#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace sonde {

// Pauses between attempts: each is about twice the last, up to a limit.
class BackOff {
 public:
  explicit BackOff(std::chrono::milliseconds longest) : longest_{longest} {}

  // Up to half is taken off, so that devices which lost one host do not all return at once.
  std::chrono::milliseconds next() {
    pause_ = std::clamp(2 * pause_, shortest, longest_);
    const auto chance = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::microseconds{1} % 512;
    return pause_ - pause_ * chance / 1024;
  }
  void reset() { pause_ = {}; }

 private:
  static constexpr std::chrono::milliseconds shortest{100};
  std::chrono::milliseconds longest_;
  std::chrono::milliseconds pause_{};
};

// Lets ten lines a minute through, and says how many it held back. It needs no timer.
class LogRateLimit {
 public:
  std::optional<std::string> admit(std::string line, std::chrono::steady_clock::time_point now);

 private:
  std::optional<std::chrono::steady_clock::time_point> start_;
  unsigned lines_ = 0;
  std::uint64_t held_back_ = 0;
};

}  // namespace sonde
