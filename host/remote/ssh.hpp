#pragma once

#include <vector>

#include "common/link/route.hpp"

namespace sonde {

// Through one connection of the user's ssh: copies the daemon to `url`, ssh://[USER@]HOST[:PORT], and runs it with
// these arguments. The daemon ends with that connection, so the route cannot be opened again. Throws UsageError.
std::unique_ptr<Route> ssh_route(asio::io_context& io, const std::string& url,
                                 const std::vector<std::string>& daemon_arguments);

}  // namespace sonde
