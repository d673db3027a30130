#include "common/link/random.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "common/base/file.hpp"

namespace sonde {
namespace {

bool wait_for_entropy() {
  const File pool = File::try_open("/dev/random", O_RDONLY);
  pollfd wait{pool.descriptor(), POLLIN, 0};
  while (pool && ::poll(&wait, 1, -1) < 0 && errno == EINTR) continue;
  return wait.revents == POLLIN;
}

// Before Linux 3.17. /dev/urandom answers even before it is seeded, so /dev/random must have been ready once.
bool fill_from_device(std::span<std::uint8_t> bytes) {
  static bool seeded = false;
  seeded = seeded || wait_for_entropy();
  if (!seeded) return false;
  const File generator = File::try_open("/dev/urandom", O_RDONLY);
  return generator && generator.read_fully(bytes) == bytes.size();
}

}  // namespace

bool fill_randomly(std::span<std::uint8_t> bytes) {
  constexpr std::size_t most_at_once = 256;
  for (std::size_t done = 0; done < bytes.size(); done += most_at_once) {
    if (::getentropy(&bytes[done], std::min(most_at_once, bytes.size() - done)) == 0) continue;
    return errno == ENOSYS && fill_from_device(bytes);
  }
  return true;
}

}  // namespace sonde
