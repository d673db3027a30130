#include "common/base/sync.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "common/base/error.hpp"
#include "common/base/file.hpp"

namespace sonde {
namespace {

bool try_sync_path(const std::string& path) {
  const File file = File::try_open(path, O_RDONLY);
  return file && (::fsync(file.descriptor()) == 0 || errno == EINVAL);
}

}  // namespace

void sync_path(const std::string& path) {
  if (try_sync_path(path)) return;
  const int error = errno;
  throw system_failure("sync " + path, error);
}

void try_sync_name(const std::string& path) { try_sync_path(path.substr(0, path.rfind('/') + 1) + '.'); }

}  // namespace sonde
