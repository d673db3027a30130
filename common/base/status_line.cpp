#include "common/base/status_line.hpp"

#include <unistd.h>

#include <cstdio>

namespace sonde {

StatusLine::StatusLine()
    : next_update_{::isatty(STDERR_FILENO) != 0 ? Clock::now() + std::chrono::milliseconds{500}
                                                : Clock::time_point::max()} {}

void StatusLine::show(const std::string& text) {
  if (!is_due()) return;
  next_update_ = Clock::now() + std::chrono::milliseconds{200};
  std::fprintf(stderr, "\rsonde: %s\x1b[K", text.c_str());
  visible_ = true;
}

void StatusLine::clear() {
  if (visible_) std::fputs("\r\x1b[K", stderr);
  visible_ = false;
}

}  // namespace sonde
