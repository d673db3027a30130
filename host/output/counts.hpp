#pragma once

#include "host/analysis/count_table.hpp"
#include "host/output/writer.hpp"

namespace sonde {

enum class CountSpan : bool { interval, total };

void write_counts_text(const CountTable& table, CountSpan span, Writer& out);
// One line.
void write_counts_json(const CountTable& table, CountSpan span, Writer& out);

}  // namespace sonde
