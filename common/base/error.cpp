#include "common/base/error.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "common/base/text.hpp"

namespace sonde {
namespace {

const char* general_remedy(int error_number) {
  switch (error_number) {
    case EACCES:
    case EPERM:
      return "check the permissions, or run as a user who has them";
    case ENOENT:
    case ENOTDIR:
      return "check the path";
    case EISDIR:
      return "name a file, not a folder";
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return "free some space or choose another disk";
    case EROFS:
      return "choose a writable folder";
    case EMFILE:
      return "raise the limit on open files (ulimit -n)";
    case ENOMEM:
      return "free some memory or ask for smaller buffers";
    default:
      return "mend that and try again";
  }
}

// The variable outlives a redirection, so it must name this very stream (systemd.exec(5)).
bool stderr_is_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status {};
  return stream != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
         stream == std::to_string(status.st_dev) + ':' + std::to_string(status.st_ino);
}

}  // namespace

std::string error_text(int error_number) { return std::generic_category().message(error_number); }

SetupError system_failure(const std::string& action, int error_number) {
  return {"cannot " + action + ": " + error_text(error_number), general_remedy(error_number)};
}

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
