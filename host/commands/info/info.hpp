#pragma once

#include "host/output/writer.hpp"
#include "host/pass/summary.hpp"

namespace sonde {

// Reads as little of the input as it can.
Summary summarize(Input& input);

void write_info_text(Input& input, const Summary& summary, Writer& out);
void write_info_json(Input& input, const Summary& summary, Writer& out);

}  // namespace sonde
