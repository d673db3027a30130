#pragma once

#include "host/formats/sqlite/rows.hpp"
#include "host/pass/map_history.hpp"
#include "host/pass/stacks.hpp"
#include "host/pass/summary.hpp"
#include "host/pass/timeline/timeline.hpp"

// The tables that are known only once the whole recording has been read. An ID is an index.
namespace sonde::sql {

bool needs_timeline(const TableDemand& demand);
void write_timeline(Filling& filling, const Timeline& timeline);

bool needs_stacks(const TableDemand& demand);
void write_stacks(Filling& filling, const NamedStacks& named);

void write_maps(Filling& filling, const MapHistory& history);
void write_device(Filling& filling, const Input& input, const Summary& summary);

}  // namespace sonde::sql
