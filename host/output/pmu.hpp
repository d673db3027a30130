#pragma once

#include "host/decode/pmu/event_tables.hpp"
#include "host/output/writer.hpp"

namespace sonde {

void write_event_list_text(Writer& out, const std::vector<ListedEvent>& events);
void write_event_list_json(Writer& out, const std::vector<ListedEvent>& events);

// Only a device can tell a PMU's type and CPUs. There is at least one counter.
enum class EncodedFor : bool { format_folder, device };
void write_encoding_text(Writer& out, const std::vector<ResolvedCounter>& counters, EncodedFor source);
void write_encoding_json(Writer& out, const std::vector<ResolvedCounter>& counters, EncodedFor source);

}  // namespace sonde
