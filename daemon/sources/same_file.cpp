#include "daemon/sources/same_file.hpp"

namespace sonde {

bool leads_to(const std::string& path, const struct stat& file) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && status.st_dev == file.st_dev && status.st_ino == file.st_ino;
}

bool is_same_file(const std::string& one, const std::string& other) {
  struct stat first {};
  return ::stat(one.c_str(), &first) == 0 && leads_to(other, first);
}

File open_same_file(const std::string& path, struct stat& status, int folder) {
  const File place{::openat(folder, path.c_str(), O_PATH | O_CLOEXEC)};
  struct stat found {};
  // Before Linux 3.6, fstat() refuses such a descriptor.
  if (!place || ::fstatat(place.descriptor(), "", &found, AT_EMPTY_PATH) != 0) return {};
  if (!S_ISREG(found.st_mode) || found.st_dev != status.st_dev || found.st_ino != status.st_ino) return {};
  status = found;
  return File::try_open("/proc/self/fd/" + std::to_string(place.descriptor()), O_RDONLY | O_NONBLOCK);
}

}  // namespace sonde
