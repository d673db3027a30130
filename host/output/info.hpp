#pragma once

#include "host/output/writer.hpp"
#include "host/pass/summary.hpp"

namespace sonde {

void write_info_text(const Input& input, const Summary& summary, Writer& out);
void write_info_json(const Input& input, const Summary& summary, Writer& out);

}  // namespace sonde
