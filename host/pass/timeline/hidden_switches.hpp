#pragma once

#include "host/pass/timeline/timeline.hpp"

namespace sonde {

// A CPU's first and last slices are drawn out to the recording's edges, beyond these sightings of their threads.
struct EdgeSightings {
  std::uint64_t first_ns = 0;
  std::uint64_t last_ns = UINT64_MAX;
};

// Finds the threads whose switches a filter hid, and cuts slices and delays down to what is known. Takes slices in the
// order of their starts, with their losses marked, and may leave them out of order. `edges` is by CPU, and
// `hides_recorder` is the Device's.
void allow_for_hidden_switches(Timeline& timeline, const std::vector<EdgeSightings>& edges, bool hides_recorder);

}  // namespace sonde
