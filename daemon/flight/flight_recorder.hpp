#pragma once

#include "daemon/capture/standby.hpp"
#include "daemon/flight/settings.hpp"

namespace asio {
class io_context;
}

namespace sonde {

// Records from when `io` runs, and takes a snapshot for a host, for SIGUSR1 and for the triggers. It must be destroyed
// after `io` has stopped running, and before `io` is.
std::unique_ptr<Standby> make_flight_recorder(asio::io_context& io, FlightSettings settings);

}  // namespace sonde
