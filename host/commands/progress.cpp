#include "host/commands/progress.hpp"

#include <algorithm>

#include "common/options/values.hpp"

namespace sonde {

void ProgressLine::update(std::uint64_t done_bytes, std::optional<std::uint64_t> total_bytes) {
  if (!is_due()) return;
  auto text = size_text(done_bytes);
  if (total_bytes.value_or(0) > 0) {
    const auto percent = std::min(done_bytes, *total_bytes) * 100 / *total_bytes;
    text = std::to_string(percent) + "% of " + size_text(*total_bytes);
  }
  show("read " + text);
}

}  // namespace sonde
