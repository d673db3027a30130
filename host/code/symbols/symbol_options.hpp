#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sonde {

// Where the host may look for the device's files.
struct SymbolOptions {
  std::vector<std::string> sysroots;
  std::optional<std::string> vmlinux = {};
};

}  // namespace sonde
