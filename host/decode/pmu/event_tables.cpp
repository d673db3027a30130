#include "host/decode/pmu/event_tables.hpp"

#include <linux/perf_event.h>

#include <algorithm>
#include <memory>
#include <set>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/pmu/device.hpp"
#include "common/pmu/known_events.hpp"
#include "common/pmu/spec.hpp"
#include "host/decode/pmu/table_files.hpp"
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

// uncore_imc_0 and uncore_imc_1 are listed once.
std::string name_without_box(const wire::PmuFolder& pmu) {
  const auto family = pmu.name.substr(0, pmu.name.rfind('_'));
  return !is_core_pmu(pmu) && names_pmu(family, pmu.name) ? family : pmu.name;
}

ListedEvent listed_alias(const std::string& name, const std::string& terms, const std::string& pmu) {
  ListedEvent listed{name, pmu, pmu, {}, 0, terms, ""};
  try {
    for (const auto& term : parse_terms(terms)) {
      const auto value = parse_term_value(term.value.value_or("1"));
      if (term.name == "event") listed.event = value;
      if (term.name == "umask") listed.umask = value.value_or(0);
    }
  } catch (const UsageError&) {
    listed.description = "Its terms cannot be read";
  }
  return listed;
}

class EventLister {
 public:
  explicit EventLister(const std::vector<std::string>& words) {
    std::ranges::transform(words, std::back_inserter(words_), [](const auto& word) { return lower_case(word); });
  }

  void add_table(const EventTable& table, const wire::Pmus& device) {
    for (const auto& event : table.events) {
      const auto family = pmu_family(event.unit);
      ListedEvent listed{
          event.name, event.unit.empty() ? family : event.unit, family, event.code, event.umask, "", event.description};
      if (event.refusal.empty()) listed.terms = event.encoding.terms;
      const auto also = event.other_name + "\n" + event.details;
      if (device.pmus.empty()) add(listed, also);
      for (const auto& pmu : device.pmus) {
        if (!is_event_of(table, event, pmu)) continue;
        listed.pmu = name_without_box(pmu);
        add(listed, also);
      }
    }
  }

  void add_generic(bool with_hardware) {
    for (const auto& event : generic_events()) {
      const bool is_software = event.type == PERF_TYPE_SOFTWARE;
      const std::string kind = is_software ? "software" : "hardware";
      if (is_software || with_hardware) add({event.name, kind, kind, event.config, 0, "", "Generic kernel event"});
    }
  }

  void add_own(const wire::PmuFolder& pmu, const wire::Pmus& device) {
    const auto family = name_without_box(pmu);
    for (const auto& name : pmu_file_names(pmu, "events")) {
      add(listed_alias(name, find_pmu_file(pmu, "events/" + name)->text, family));
    }
    for (const auto& [name, code] : architected_arm_events(pmu, device)) {
      add({std::string{name}, family, family, code, 0, "event=" + hex_term(code), "Architected: a core may lack it"});
    }
  }

  std::vector<ListedEvent> take() { return std::move(events_); }

 private:
  void add(const ListedEvent& event, const std::string& also = "") {
    if (!seen_.emplace(event.pmu, lower_case(event.name)).second) return;
    const auto text =
        lower_case(event.name + "\n" + event.unit + "\n" + event.pmu + "\n" + event.description + "\n" + also);
    const auto is_there = [&](const std::string& word) { return text.find(word) != std::string::npos; };
    if (std::ranges::all_of(words_, is_there)) events_.push_back(event);
  }

  std::vector<std::string> words_;
  std::set<std::pair<std::string, std::string>> seen_;
  std::vector<ListedEvent> events_;
};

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

std::vector<ListedEvent> list_pmu_events(const std::vector<std::string>& table_paths, const wire::Pmus& device,
                                         const std::vector<std::string>& words, std::vector<std::string>& warnings) {
  EventLister lister{words};
  for (const auto& table : choose_tables(table_paths, device, warnings)) lister.add_table(table, device);
  if (!device.pmus.empty()) {
    const bool has_core = std::ranges::any_of(device.pmus, is_core_pmu);
    if (!has_core) warnings.emplace_back("the device has no hardware counters: its kernel offers no CPU PMU");
    lister.add_generic(has_core);
    for (const auto& pmu : device.pmus) lister.add_own(pmu, device);
  } else if (table_paths.empty()) {
    lister.add_generic(true);
    lister.add_own({"armv8", PERF_TYPE_RAW, {}}, device);
  }
  return lister.take();
}

}  // namespace sonde
