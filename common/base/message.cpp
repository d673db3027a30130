#include "common/base/message.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "common/base/text.hpp"

namespace sonde {
namespace {

// The variable outlives a redirection, so it must name this very stream (systemd.exec(5)).
bool stderr_is_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status {};
  return stream != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
         stream == std::to_string(status.st_dev) + ':' + std::to_string(status.st_ino);
}

}  // namespace

void print_message(std::string_view program, Priority priority, std::string_view text) {
  std::string out;
  if (stderr_is_journal()) {
    const auto prefix = '<' + std::to_string(static_cast<int>(priority)) + '>';
    while (!text.empty()) out.append(prefix).append(take_until(text, '\n')).append("\n");
  } else {
    out.append(program).append(": ").append(text).append("\n");
  }
  std::fputs(out.c_str(), stderr);
}

}  // namespace sonde
