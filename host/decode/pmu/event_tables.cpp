#include "host/decode/pmu/event_tables.hpp"

#include <linux/perf_event.h>

#include <algorithm>
#include <memory>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/pmu/arm_events.hpp"
#include "common/pmu/folder.hpp"
#include "common/pmu/generic_events.hpp"
#include "common/pmu/spec.hpp"
#include "host/decode/pmu/table_choice.hpp"
#include "host/decode/pmu/units.hpp"

namespace sonde {
namespace {

namespace fs = std::filesystem;

enum class UnitMatch : bool { required, preferred };

EventLookup lookup_in(std::vector<EventTable> chosen, UnitMatch match) {
  const auto tables = std::make_shared<const std::vector<EventTable>>(std::move(chosen));
  const auto find = [tables, match](const wire::PmuFolder& pmu, std::string_view name) -> std::optional<TableEvent> {
    std::vector<const VendorEvent*> others;
    for (const auto& table : *tables) {
      for (const auto& event : table.events) {
        if (!same_name(event.name, name) && !same_name(event.other_name, name)) continue;
        if (is_event_of(table, event, pmu)) return encoding_on(event, pmu);
        others.push_back(&event);
      }
    }
    if (match == UnitMatch::required || others.empty()) return std::nullopt;
    for (const auto* const other : others) {
      if (other->encoding.terms == others.front()->encoding.terms) continue;
      throw SetupError{printable(std::string{name} + " differs between " + pmu_family(others.front()->unit) + " and " +
                                 pmu_family(other->unit)),
                       "write PMU/" + std::string{name} + "/"};
    }
    return encoding_on(*others.front(), pmu);
  };
  const auto names = [tables] {
    std::vector<std::string> all;
    for (const auto& table : *tables) std::ranges::transform(table.events, std::back_inserter(all), &VendorEvent::name);
    return all;
  };
  return {find, names};
}

wire::PmuFolder read_format_folder(const fs::path& given) {
  auto folder = fs::absolute(given).lexically_normal();
  if (!folder.has_filename()) folder = folder.parent_path();
  wire::PmuFolder pmu{(folder.filename() == "format" ? folder.parent_path() : folder).filename(), PERF_TYPE_RAW, {}};
  const auto add_files = [&](const fs::path& from, const std::string& prefix) {
    for (const auto& path : files_ending(from, "")) {
      pmu.files.push_back({prefix + path.filename().string(), std::string{trim(read_table_text(path))}});
    }
  };
  std::error_code absent;
  const bool is_whole_pmu = fs::is_directory(folder / "format", absent);
  add_files(is_whole_pmu ? given / "format" : given, "format/");
  if (pmu.files.empty()) {
    throw SetupError{printable(given.string()) + " has no format files",
                     "give a copy of the device's /sys/bus/event_source/devices/PMU/format"};
  }
  if (is_whole_pmu && fs::is_directory(folder / "events", absent)) add_files(folder / "events", "events/");
  return pmu;
}

EventTable architected_arm_table() {
  EventTable table;
  for (const auto& [name, code] : architected_arm_events({"armv8", 0, {}}, {})) {
    auto& event = table.events.emplace_back();
    event.name = name;
    event.encoding.terms = "event=" + hex_term(code);
  }
  return table;
}

}  // namespace

EventLookup event_tables_for(const std::vector<std::string>& paths, const wire::Pmus& device,
                             std::vector<std::string>& warnings) {
  if (paths.empty()) return {};
  return lookup_in(choose_tables(paths, device, warnings), UnitMatch::required);
}

EventLookup stand_in_for_device(const std::string& folder, const std::vector<std::string>& table_paths,
                                std::string& spec, wire::Pmus& device, std::vector<std::string>& warnings) {
  auto pmu = read_format_folder(folder);
  auto tables = choose_tables(table_paths, device, warnings);
  // Arm's core PMUs have no umask.
  if (table_paths.empty() && find_pmu_file(pmu, "format/umask") == nullptr) tables.push_back(architected_arm_table());
  auto lookup = lookup_in(std::move(tables), UnitMatch::preferred);

  if (spec.find('/') == std::string::npos && spec.find('=') != std::string::npos) spec = "pmu/" + spec + "/";
  // The folder stands for whichever PMU the spec names, unless that is an event, as in "cycles/period=9/".
  const auto prefix = parse_counter_spec(spec).front().front().pmu;
  const auto is_prefix = [&](const std::string& name) { return same_name(name, prefix); };
  const bool is_event = find_generic_event(prefix) || std::ranges::any_of(lookup.names(), is_prefix) ||
                        find_pmu_file(pmu, "events/" + prefix) != nullptr;
  if (!prefix.empty() && !is_event) pmu.name = prefix;
  device.pmus = {std::move(pmu)};
  return lookup;
}

}  // namespace sonde
