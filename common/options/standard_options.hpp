#pragma once

#include "common/options/command.hpp"

namespace sonde {

// The options that the parsers add to a program's own, and act on themselves.
inline Option help_option() { return {"-h,--help", "", "Print this help and exit", {}}; }
inline Option version_option() { return {"--version", "", "Print the version and exit", {}}; }
inline Option config_option() {
  return {"--config", "FILE", "Take options from this file too, as lines of KEY = VALUE", {}};
}

}  // namespace sonde
