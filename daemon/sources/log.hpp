#pragma once

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace sonde {

// One line on standard error, which is the journal under systemd. "error: " or "warning: " in front sets its priority.
inline void log_line(std::string_view text) {
  const auto priority = text.starts_with("error: ")     ? Priority::error
                        : text.starts_with("warning: ") ? Priority::warning
                                                        : Priority::info;
  print_message("sonded", priority, printable(text));
}

}  // namespace sonde
