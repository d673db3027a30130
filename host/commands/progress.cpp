#include "host/commands/progress.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "common/options/values.hpp"

namespace sonde {

ProgressLine::ProgressLine()
    : next_update_{::isatty(STDERR_FILENO) != 0 ? Clock::now() + std::chrono::milliseconds{500}
                                                : Clock::time_point::max()} {}

void ProgressLine::update(std::uint64_t done_bytes, std::optional<std::uint64_t> total_bytes) {
  if (Clock::now() < next_update_) return;
  auto text = size_text(done_bytes);
  if (total_bytes.value_or(0) > 0) {
    const auto percent = std::min(done_bytes, *total_bytes) * 100 / *total_bytes;
    text = std::to_string(percent) + "% of " + size_text(*total_bytes);
  }
  show("read " + text);
}

void ProgressLine::show(const std::string& text) {
  const auto now = Clock::now();
  if (now < next_update_) return;
  next_update_ = now + std::chrono::milliseconds{200};
  std::fprintf(stderr, "\rsonde: %s\x1b[K", text.c_str());
  visible_ = true;
}

void ProgressLine::clear() {
  if (visible_) std::fputs("\r\x1b[K", stderr);
  visible_ = false;
}

}  // namespace sonde
