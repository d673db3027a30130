#pragma once

#include "host/analysis/sched.hpp"
#include "host/output/writer.hpp"

namespace sonde {

// No table is longer than `rows`.
void write_sched_text(const Schedule& schedule, std::size_t rows, Writer& out);
void write_worst_text(const Schedule& schedule, std::size_t rows, Writer& out);
void write_sched_json(const Schedule& schedule, Writer& out);

// What the figures lack, and the remedy.
std::vector<std::string> sched_notes(const Schedule& schedule);

// "rt 50" and "nice -5" as chrt and nice give them, or "deadline".
std::string priority_text(std::int32_t priority);
// "victim (112)", or "idle".
std::string thread_text(const Timeline& timeline, Timeline::ThreadIndex thread);
// "irq 26 arch_timer", "softirq RCU".
std::string interrupt_text(Timeline::Interrupt::Kind kind, std::int32_t number, std::string_view name);

}  // namespace sonde
