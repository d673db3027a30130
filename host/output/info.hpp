#pragma once

#include "host/analysis/summary.hpp"
#include "host/output/writer.hpp"

namespace sonde {

void write_info_text(const Input& input, const Summary& summary, Writer& out);
void write_info_json(const Input& input, const Summary& summary, Writer& out);

}  // namespace sonde
