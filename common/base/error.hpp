#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

// What goes wrong, and how the user is told.
namespace sonde {

// A failure that the user can act on. Thrown at the edges; caught once, in main or per connection.
struct SetupError : std::runtime_error {
  SetupError(const std::string& cause, const std::string& remedy) : std::runtime_error{cause + "; " + remedy} {}
};

// A wrong command line: exit status 2.
struct UsageError : SetupError {
  using SetupError::SetupError;
};

// "cannot ACTION: REASON; REMEDY", with a general remedy for that errno.
SetupError system_failure(const std::string& action, int error_number);

std::string error_text(int error_number);

// As in syslog.
enum class Priority : std::uint8_t { error = 3, warning = 4, info = 6 };

// "PROGRAM: TEXT" on standard error. If that is systemd's journal, which knows the program, each line gets its priority
// instead. `text` must be printable already.
void print_message(std::string_view program, Priority priority, std::string_view text);

}  // namespace sonde
