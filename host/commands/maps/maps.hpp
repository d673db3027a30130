#pragma once

#include "host/output/writer.hpp"
#include "host/pass/map_history.hpp"

namespace sonde {

void write_maps_text(const MapHistory& history, Writer& out);
void write_maps_json(const MapHistory& history, Writer& out);

}  // namespace sonde
