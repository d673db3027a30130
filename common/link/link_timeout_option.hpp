#pragma once

#include "common/options/command.hpp"
#include "common/options/values.hpp"

namespace sonde {

inline Option link_timeout_option(std::chrono::milliseconds& timeout) {
  return {
      "--link-timeout", "SECONDS", "How long a link may be silent before it counts as dead (15)",
      [&timeout](const std::string& time) { timeout = parse_time("--link-timeout", time, std::chrono::seconds{1}); }};
}

}  // namespace sonde
