#pragma once

#include "daemon/flight/flight_recorder.hpp"
#include "daemon/serve/request_handler.hpp"

namespace sonde {

// Nothing unless `question` asks to take or to list snapshots. The host may then read and remove them, one at a time.
std::unique_ptr<RequestHandler> snapshot_handler(SnapshotProvider& provider, const wire::Frame& question, Link& link);

}  // namespace sonde
