#include <fmt/core.h>

#include "host/output/maps.hpp"
#include "host/output/table.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

std::string_view source_of(const SeenMap& map) {
  if (map.inherited) return "fork";
  return map.facts.synthesized ? "scan" : "mmap";
}

}  // namespace

void write_maps_text(const MapHistory& history, Writer& out) {
  if (history.maps.empty()) return;
  constexpr auto right = TextTable::Align::right;
  TextTable table{{{"time", right},
                   {"pid", right},
                   {"comm"},
                   {"from"},
                   {"start", right},
                   {"end", right},
                   {"offset", right},
                   {"device"},
                   {"inode", right},
                   {"generation", right},
                   {"build ID"},
                   {"file", right},
                   {"path"}}};
  for (const SeenMap& map : history.maps) {
    const MapFacts& facts = map.facts;
    table.add_row(
        {seconds_text(map.time_ns), number_or_dash(map.pid), map.comm.value_or("-"), std::string{source_of(map)},
         hex_text(value_of(facts.start)), hex_text(value_of(facts.end)), hex_text(facts.offset),
         facts.major && facts.minor ? fmt::format("{}:{}", *facts.major, *facts.minor) : "-",
         number_or_dash(facts.inode), number_or_dash(facts.generation), facts.build_id.empty() ? "-" : facts.build_id,
         std::to_string(map.file), facts.name.path + (facts.name.deleted ? " (deleted)" : "")});
  }
  table.write(out);
}

}  // namespace sonde
