#pragma once

#include "common/options/command.hpp"
#include "host/analysis/sampled_code.hpp"

// What `annotate` and `types` share.
namespace sonde {

struct CodeArguments {
  std::string path;
  CodeOptions options;
  bool json = false;

  // All but the file. The options point into this.
  std::vector<Option> declare();
};

// Why there are no samples, if there are none, and what was lost or left out.
std::vector<std::string> sampling_warnings(const SampledCode& code);

}  // namespace sonde
