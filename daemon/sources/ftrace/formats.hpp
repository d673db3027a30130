#pragma once

#include "daemon/sources/ftrace/event_selection.hpp"

namespace sonde {

// Sends the events' formats twice, since damage to a single copy would make the rest of a file unreadable. They are
// followed by the values of the enumerators that they name, where the kernel has BTF.
Job send_formats(TraceFolder top, std::vector<ChosenEvent> events, wire::Compressor& compressor);

}  // namespace sonde
