#pragma once

#include "common/options/command.hpp"

namespace sonde {

// `sonde` with all its commands. The build makes it from program.cpp.in and the sonde_command() lines.
Command host_program();

}  // namespace sonde
