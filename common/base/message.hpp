#pragma once

#include <cstdint>
#include <string_view>

namespace sonde {

// As in syslog.
enum class Priority : std::uint8_t { error = 3, warning = 4, info = 6 };

// "PROGRAM: TEXT" on standard error. If that is systemd's journal, which knows the program, each line gets its priority
// instead. `text` must be printable already.
void print_message(std::string_view program, Priority priority, std::string_view text);

}  // namespace sonde
