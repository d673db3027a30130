#include "host/commands/maps/maps.hpp"

#include <fmt/core.h>

#include "host/output/json_value.hpp"
#include "host/output/table.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

std::string_view source_of(const SeenMap& map) {
  if (map.inherited) return "fork";
  return map.facts.synthesized ? "scan" : "mmap";
}

Json map_json(const SeenMap& map) {
  const MapFacts& facts = map.facts;
  return {{"pid", or_null(map.pid)},
          {"start", hex_text(value_of(facts.start))},
          {"end", hex_text(value_of(facts.end))},
          {"offset", hex_text(facts.offset)},
          {"path", facts.name.path},
          {"major", or_null(facts.major)},
          {"minor", or_null(facts.minor)},
          {"inode", or_null(facts.inode)},
          {"generation", or_null(facts.generation)},
          {"build_id", text_or_null(facts.build_id)},
          {"synthesized", facts.synthesized},
          {"deleted", facts.name.deleted},
          {"executable", facts.executable},
          {"inherited", map.inherited},
          {"time_ns", map.time_ns},
          {"comm", or_null(map.comm)},
          {"file", map.file}};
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

// One map a line: there can be tens of thousands.
void write_maps_json(const MapHistory& history, Writer& out) {
  out.write("[");
  for (const SeenMap& map : history.maps) {
    out.write(&map == history.maps.data() ? "\n" : ",\n");
    out.write(json_text(map_json(map)));
  }
  out.write(history.maps.empty() ? "]\n" : "\n]\n");
}

}  // namespace sonde
