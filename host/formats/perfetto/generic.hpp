#pragma once

#include "host/formats/perfetto/packets.hpp"
#include "host/output/event_text.hpp"

namespace sonde::perfetto {

// Adds any event to an FtraceEvent, as its name and its fields. False if a field lay outside it.
bool add_generic_event(Message& out, const ReplayEvent& event);

}  // namespace sonde::perfetto
