#pragma once

#include "common/options/command.hpp"

namespace sonde {

Command daemon_command();

}  // namespace sonde
