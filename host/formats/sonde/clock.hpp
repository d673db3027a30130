#pragma once

#include "common/wire/clocks.hpp"
#include "host/formats/byte_source.hpp"
#include "host/model/device.hpp"

namespace sonde {

// False if it is out of order or beyond the limits.
bool add_round_trip(const wire::RoundTrip& trip, ClockLog& log);

// Takes any frame of a recording. False for a round trip that is malformed, out of order or beyond the limits.
bool add_to_clock_log(const wire::Frame& frame, ClockLog& log);

// Throws if the source is a stream.
void require_file_for_clocks(const ByteSource& source);

// Passes over a whole recording without unpacking it. Throws likewise.
ClockLog scan_clock_log(ByteSource& source);

}  // namespace sonde
