#include "host/model/names.hpp"
#include "host/output/clock_text.hpp"
#include "host/output/counts.hpp"
#include "host/output/documents.hpp"
#include "host/output/json_value.hpp"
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

void add_losses(Json& document, const LossTally& losses) {
  document["lost"] = losses.known_count();
  document["lost_exact"] = losses.exact();
  Json& list = document["losses"] = Json::array();
  for (const auto& [kind, sum] : losses.kinds()) {
    list.push_back({{"source", name_of(kind.first)},
                    {"cause", name_of(kind.second)},
                    {"unit", unit_of(kind.first)},
                    {"count", sum.uncounted_gaps < sum.gaps ? Json(sum.count) : Json()},
                    {"gaps", sum.gaps},
                    {"uncounted_gaps", sum.uncounted_gaps}});
  }
}

void write_info_json(const Input& input, const Summary& summary, Writer& out) {
  const Device& device = input.device();
  const ReadStatus& status = input.status();
  Json info{{"format", input.format_name()},
            {"arch", text_or_null(device.arch)},
            {"word_size", device.word_size ? Json(static_cast<int>(*device.word_size)) : Json()},
            {"byte_order", device.byte_order == std::endian::big ? "big" : "little"},
            {"page_size", or_null(device.page_size)},
            {"cpus", or_null(device.cpus)},
            {"hostname", text_or_null(device.hostname)},
            {"kernel", text_or_null(device.kernel_release)},
            {"recorder", text_or_null(device.recorder)},
            {"clock", text_or_null(device.clock)},
            {"wall_offset_ns", or_null(device.wall_offset_ns)},
            {"first_time_ns", or_null(summary.first_time_ns)},
            {"last_time_ns", or_null(summary.last_time_ns)},
            {"events", summary.events},
            {"samples", summary.samples},
            {"counters", Json::array()}};
  for (const auto& [counter, samples] : samples_of_all_counters(summary, device)) {
    info["counters"].push_back({{"name", counter_name(device, counter)}, {"samples", samples}});
  }
  add_losses(info, summary.losses);
  const auto [full, with_unknowns, by_name] = summary.formats;
  info["formats"] = {{"full", full}, {"with_unknowns", with_unknowns}, {"by_name", by_name}};
  info["complete"] = status.complete;
  info["cut_reason"] = text_or_null(status.cut_reason);
  info["kernel_addresses_hidden"] = input.kernel_symbols().hidden();
  if (const auto& snapshot = status.snapshot) {
    info["snapshot"] = {{"cause", snapshot->cause},
                        {"cause_ns", snapshot->cause_ns},
                        {"from_ns", snapshot->from_ns},
                        {"until_ns", snapshot->until_ns},
                        {"skipped_before", snapshot->skipped_before},
                        {"skipped_during", snapshot->skipped_during}};
  }
  info["host_clock"] = nullptr;
  if (const auto facts = host_clock_facts(input.clock_log())) {
    info["host_clock"] = {{"id", facts->clock},
                          {"offset_ns", facts->offset_ns},
                          {"bound_ns", facts->bound_ns},
                          {"round_trips", facts->round_trips},
                          {"steady", facts->steady}};
  }
  info["notices"] = status.notices;
  info["irregular"] = status.irregular;
  out.write(json_text(info, 2) + "\n");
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

void write_counts_json(const CountTable& table, CountSpan span, Writer& out) {
  Json rows = Json::array();
  for (const CountRow& row : table.rows) {
    const bool is_whole = row.value && !row.is_scaled() && *row.value == static_cast<double>(row.count);
    rows.push_back({{"name", row.name},
                    {"cpu", or_null(row.cpu)},
                    {"value", is_whole ? Json(row.count) : or_null(row.value)},
                    {"unit", text_or_null(row.unit)},
                    {"scaled", row.is_scaled()},
                    {"count", row.count},
                    {"enabled_ns", row.enabled_ns},
                    {"running_ns", row.running_ns}});
  }
  const Json line{{"kind", span == CountSpan::total ? "total" : "interval"},
                  {"from_ns", table.from_ns},
                  {"to_ns", table.to_ns},
                  {"counters", std::move(rows)}};
  out.write(json_text(line) + '\n');
}

}  // namespace sonde
