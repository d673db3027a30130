#include "host/code/symbols/sysroot.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include <climits>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace sonde {

// openat2's RESOLVE_IN_ROOT does this walk, but only from Linux 5.6, and container runtimes often bar it.
std::optional<std::string> resolve_inside(const std::string& root, std::string_view path) {
  constexpr int most_links = 40;  // As the kernel's MAXSYMLINKS.
  if (path.find('\0') != std::string_view::npos || path.size() > PATH_MAX) return std::nullopt;

  std::string walked;  // Below the root, and free of links.
  std::string pending{path};
  int links = 0;
  for (std::string_view rest = pending; !rest.empty();) {
    const auto part = take_until(rest, '/');
    if (part.empty() || part == ".") continue;
    if (part == "..") {
      if (!walked.empty()) walked.erase(walked.rfind('/'));
      continue;
    }
    auto next = walked;
    next.append("/").append(part);
    std::error_code error;
    const auto target = std::filesystem::read_symlink(root + next, error);
    if (error == std::errc::invalid_argument) {  // It exists and is no link.
      walked = std::move(next);
      continue;
    }
    if (error || ++links > most_links) return std::nullopt;
    if (target.is_absolute()) walked.clear();
    pending = target.string().append("/").append(rest);
    rest = pending;
  }
  return walked;
}

File open_inside(const std::string& root, std::string_view path) {
  const auto resolved = resolve_inside(root, path);
  if (!resolved) return {};
  const auto found = root + *resolved;
  struct stat status {};
  if (::lstat(found.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return {};
  File file = File::try_open(found, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!file && errno == EMFILE) throw SetupError{"too many files are open", "raise the limit with 'ulimit -n'"};
  return file;
}

void check_sysroot(const std::string& root) {
  std::error_code error;
  if (std::filesystem::is_directory(root, error)) return;
  throw SetupError{"cannot use '" + root + "' as a sysroot: " + (error ? error.message() : "it is not a folder"),
                   "give --sysroot a folder that holds the device's files at their own paths"};
}

}  // namespace sonde
