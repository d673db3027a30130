#include "host/output/json_value.hpp"
#include "host/output/maps.hpp"
#include "host/output/wording.hpp"

namespace sonde {
namespace {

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
