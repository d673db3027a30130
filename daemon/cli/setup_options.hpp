#pragma once

#include "common/link/trust.hpp"

namespace sonde {

// The options for installing and looking after a daemon, and the rules of its config file.
struct SetupOptions {
  bool make_key = false;
  bool check = false;
  bool print_config = false;
  bool clean_up = false;
  std::string settings;  // All the others that were given, as a config file.

  // The command refers to this object.
  void add_to(Command& command);
  // Does --check, --print-config or --clean-up. False if none was asked for. `validate` throws if the settings do not
  // fit together.
  bool run_instead(const std::function<void()>& validate) const;
  void make_key_if_missing(const TrustOptions& trust) const;
};

}  // namespace sonde
