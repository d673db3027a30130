#pragma once

#include <cstdint>
#include <optional>

#include "common/base/status_line.hpp"

namespace sonde {

// A status line that can also tell how much of a file has been read.
class ProgressLine : public StatusLine {
 public:
  void update(std::uint64_t done_bytes, std::optional<std::uint64_t> total_bytes);
};

}  // namespace sonde
