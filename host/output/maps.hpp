#pragma once

#include "host/analysis/map_history.hpp"
#include "host/output/writer.hpp"

namespace sonde {

void write_maps_text(const MapHistory& history, Writer& out);
void write_maps_json(const MapHistory& history, Writer& out);

}  // namespace sonde
