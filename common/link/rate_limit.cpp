#include "common/link/rate_limit.hpp"

#include <utility>

namespace sonde {

std::optional<std::string> LogRateLimit::admit(std::string line, std::chrono::steady_clock::time_point now) {
  constexpr unsigned lines_a_minute = 10;
  if (!start_ || now - *start_ >= std::chrono::minutes{1}) {
    start_ = now;
    lines_ = 0;
  }
  if (lines_ == lines_a_minute) {
    ++held_back_;
    return std::nullopt;
  }
  if (held_back_ != 0) line += " (and " + std::to_string(std::exchange(held_back_, 0)) + " refusals not logged)";
  if (++lines_ == lines_a_minute) line += " (further refusals in this minute are only counted)";
  return line;
}

}  // namespace sonde
