#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace sonde {

// Lets ten lines a minute through, and says how many it held back. It needs no timer.
class LogRation {
 public:
  std::optional<std::string> admit(std::string line, std::chrono::steady_clock::time_point now);

 private:
  std::optional<std::chrono::steady_clock::time_point> start_;
  unsigned lines_ = 0;
  std::uint64_t held_back_ = 0;
};

}  // namespace sonde
