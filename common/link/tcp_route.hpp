#pragma once

#include "common/link/route.hpp"
#include "common/link/trust.hpp"
#include "common/options/address.hpp"

namespace sonde {

// Looks the name up anew each time, connects, and proves the first of the keys. `remedy_if_refused` is advice for
// when nothing listens there.
std::unique_ptr<Route> tcp_route(asio::io_context& io, NetworkAddress address, Trust trust,
                                 std::string remedy_if_refused);

}  // namespace sonde
