#pragma once

#include "host/commands/sched/schedule.hpp"
#include "host/output/writer.hpp"

namespace sonde {

// No table is longer than `rows`.
void write_sched_text(const Schedule& schedule, std::size_t rows, Writer& out);
void write_sched_json(const Schedule& schedule, Writer& out);

// What the figures lack, and the remedy.
std::vector<std::string> sched_notes(const Schedule& schedule);

}  // namespace sonde
