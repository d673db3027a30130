#pragma once

#include "host/formats/input.hpp"

namespace sonde {

struct SampledFile {
  Bytes build_id;    // Empty if unknown.
  std::string path;  // On the device. Only for messages.
};

// The files that a stack could pass through: all that were mapped as code in a process when it was sampled.
// Reads `input` to its end.
std::vector<SampledFile> sampled_files(Input& input);

}  // namespace sonde
