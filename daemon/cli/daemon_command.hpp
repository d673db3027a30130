#pragma once

#include "common/options/command.hpp"
#include "daemon/sources/source.hpp"

namespace sonde {

Command daemon_command(std::vector<SourceType> sources);

}  // namespace sonde
