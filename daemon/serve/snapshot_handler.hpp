#pragma once

#include "daemon/flight/flight_recorder.hpp"
#include "daemon/serve/backend.hpp"

namespace sonde {

// Nothing unless `request` is to take or to list snapshots. The host may then read them, fetch the files that they saw
// mapped, and remove them, one at a time.
std::unique_ptr<RequestHandler> snapshot_handler(asio::io_context& io, SnapshotProvider& provider,
                                                 const wire::Frame& request, Link& link);

}  // namespace sonde
