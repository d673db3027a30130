#include <linux/perf_event.h>

#include <algorithm>
#include <set>

#include "common/base/error.hpp"
#include "common/pmu/arm_events.hpp"
#include "common/pmu/folder.hpp"
#include "common/pmu/generic_events.hpp"
#include "common/pmu/spec.hpp"
#include "host/decode/pmu/event_tables.hpp"
#include "host/decode/pmu/table_choice.hpp"
#include "host/decode/pmu/units.hpp"

namespace sonde {
namespace {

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
