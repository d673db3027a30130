#pragma once

#include "host/analysis/map_history.hpp"
#include "host/analysis/summary.hpp"
#include "host/output/writer.hpp"

// The results that are printed whole, once the input has been read.
namespace sonde {

void write_info_text(const Input& input, const Summary& summary, Writer& out);
void write_info_json(const Input& input, const Summary& summary, Writer& out);

void write_maps_text(const MapHistory& history, Writer& out);
void write_maps_json(const MapHistory& history, Writer& out);

}  // namespace sonde
