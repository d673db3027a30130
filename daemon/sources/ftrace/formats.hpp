#pragma once

#include "daemon/sources/ftrace/event_selection.hpp"

namespace sonde {

// Sends the formats of ftrace's own records and of the events twice, since damage to a single copy would make the rest
// of a file unreadable. They are followed by the values of the enumerators that they name, where the kernel has BTF.
Job send_formats(TraceFolder top, std::vector<ChosenEvent> events, wire::Compressor& compressor, HostCache& cache);

// What those depend on, besides the boot and the modules.
std::string formats_identity(const TraceFolder& top, const std::vector<ChosenEvent>& events);

}  // namespace sonde
