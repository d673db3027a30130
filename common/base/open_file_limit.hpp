#pragma once

#include <sys/resource.h>

#include <cstdint>

namespace sonde {

// Raises the limit on open files as far as it may go, and returns it.
inline std::uint64_t raise_open_file_limit() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const rlimit raised{files.rlim_max, files.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? files.rlim_max : files.rlim_cur;
}

}  // namespace sonde
