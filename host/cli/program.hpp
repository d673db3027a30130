#pragma once

#include "common/options/command.hpp"

namespace sonde {

// `sonde` itself, and its commands in the order of the help.
Command host_program();
std::vector<Command> host_commands();

}  // namespace sonde
