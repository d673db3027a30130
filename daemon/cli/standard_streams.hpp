#pragma once

#include "common/base/file.hpp"

namespace sonde {

struct StandardStreams {
  File input;
  File output;
};

// For the link of --stdio. A recorded command then reads nothing, and writes to standard error.
StandardStreams take_standard_streams();

}  // namespace sonde
