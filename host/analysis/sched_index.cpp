#include "host/analysis/sched_index.hpp"

namespace sonde {

ScheduleIndex::ScheduleIndex(const Timeline& timeline) : gaps{timeline.gaps}, cpus(timeline.cpus) {
  for (std::uint32_t row = 0; row < timeline.slices.size(); ++row) {
    cpus[timeline.slices[row].cpu].slices.push_back(row);
  }
  nest_interrupts(timeline);
}

void ScheduleIndex::nest_interrupts(const Timeline& timeline) {
  for (std::uint32_t row = 0; row < timeline.interrupts.size(); ++row) {
    const auto& interrupt = timeline.interrupts[row];
    auto& rows = cpus[interrupt.cpu].interrupts;
    auto outer = rows.empty() ? std::nullopt : std::optional{rows.back()};
    while (outer && timeline.interrupts[*outer].to_ns <= interrupt.from_ns) outer = interrupted[*outer];
    interrupted.push_back(outer);
    rows.push_back(row);
  }
}

}  // namespace sonde
