#pragma once

#include "common/link/route.hpp"

namespace sonde {

// Runs the shell command anew each time, and speaks over its standard input and output.
std::unique_ptr<Route> exec_route(asio::io_context& io, std::string command);

}  // namespace sonde
