#pragma once

#include <bit>
#include <string>

namespace sonde {

struct DaemonFile {
  std::string path;
  std::string bytes;
};

// The sonded for a board whose `uname -m` is `machine`. Throws, saying where it looked and how to build one.
DaemonFile find_daemon(const std::string& machine, std::endian byte_order);

}  // namespace sonde
