#pragma once

#include "common/wire/frame.hpp"
#include "host/formats/byte_source.hpp"
#include "host/model/device.hpp"

namespace sonde {

// Takes any frame of a recording. False for a round trip that is malformed, out of order or beyond the limits.
bool add_to_clock_log(const wire::Frame& frame, ClockLog& log);

// Passes over a whole recording without unpacking it. Throws if the source is a stream.
ClockLog scan_clock_log(ByteSource& source);

}  // namespace sonde
