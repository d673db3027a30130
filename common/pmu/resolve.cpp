#include "common/pmu/resolve.hpp"

#include <linux/perf_event.h>

#include <algorithm>

#include "common/base/text.hpp"
#include "common/pmu/advice.hpp"
#include "common/pmu/device.hpp"
#include "common/pmu/encode.hpp"
#include "common/pmu/known_events.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {
namespace {

struct PlacedCounter {
  ResolvedCounter counter;
  const wire::PmuFolder* pmu = nullptr;  // The device's. Null for a software event.
};

std::string pmu_file_text(const wire::PmuFolder& pmu, const std::string& path) {
  const auto* const file = find_pmu_file(pmu, path);
  return file != nullptr ? file->text : "";
}

std::optional<std::uint64_t> raw_code(std::string_view name) {
  if (same_name(name.substr(0, 2), "0x")) return parse_term_value(name);
  if (!name.starts_with('r') && !name.starts_with('R')) return std::nullopt;
  return parse_number<std::uint64_t>(name.substr(same_name(name.substr(1, 2), "0x") ? 3 : 1), 16);
}

class EventPlacer {
 public:
  EventPlacer(EventSpec spec, const CounterWish& wish, const wire::Pmus& device, const EventLookup& tables)
      : spec_{std::move(spec)}, typed_{spec_.text()}, wish_{wish}, device_{device}, tables_{tables} {}

  std::vector<PlacedCounter> place() {
    // In "cycles/period=1000/", what stands before the slash is the event.
    const auto is_named = [&](const wire::PmuFolder& pmu) { return names_pmu(spec_.pmu, pmu.name); };
    const bool has_pmu = std::ranges::any_of(device_.pmus, is_named);
    if (!has_pmu && !spec_.pmu.empty()) spec_.terms.insert(spec_.terms.begin(), {spec_.pmu, {}});
    take_settings();

    if (has_pmu) {
      const auto is_exact = [&](const wire::PmuFolder& pmu) { return same_name(spec_.pmu, pmu.name); };
      const bool has_exact = std::ranges::any_of(device_.pmus, is_exact);
      for (const auto& pmu : device_.pmus) {
        if (has_exact ? is_exact(pmu) : is_named(pmu)) try_pmu(pmu, false);
      }
      if (placed_.empty()) throw no_such_event(unknown_, device_, table_names());
    } else {
      place_by_name();
    }
    for (auto& [counter, pmu] : placed_) {
      auto& name = counter.choice.name;
      name = label_.empty() ? typed_ : label_;
      if (placed_.size() == 1) continue;
      name =
          label_.empty() && (has_pmu || spec_.pmu.empty()) ? spec_.text(pmu->name) : join({pmu->name, name, ""}, "/");
    }
    return std::move(placed_);
  }

 private:
  std::vector<std::string> table_names() const { return tables_.names ? tables_.names() : std::vector<std::string>{}; }

  // The terms that are no part of the event's number.
  void take_settings() {
    std::vector<Term> rest;
    for (auto& term : spec_.terms) {
      if (term.value && same_name(term.name, "name")) {
        label_ = *term.value;
      } else if (term.value && same_name(term.name, "period")) {
        period_ = parse_term_value(*term.value).value_or(0);
        if (period_ == 0 || period_ > INT64_MAX) {
          throw UsageError{"the period of " + printable(typed_) + " is out of range", "give one from 1 to 2^63 - 1"};
        }
      } else {
        rest.push_back(std::move(term));
      }
    }
    spec_.terms = std::move(rest);
  }

  void place_by_name() {
    const auto& name = spec_.terms.front().name;
    const auto generic = find_generic_event(name);
    if (generic && generic->type == PERF_TYPE_SOFTWARE) {
      require_alone(name);
      add(nullptr, generic->type, {generic->config, 0, 0}, {});
      return;
    }
    // A cluster's or a bus's PMU may use a core's names: those are meant only if no core has the event.
    for (const bool of_core : {true, false}) {
      for (const auto& pmu : device_.pmus) {
        if (is_core_pmu(pmu) == of_core) try_pmu(pmu, true);
      }
      if (!placed_.empty()) return;
      if (generic || raw_code(name)) throw no_core_pmu(typed_, device_);
    }
    if (!spec_.pmu.empty()) throw no_such_pmu(spec_.pmu, device_);
    throw no_such_event(name, device_, table_names());
  }

  void require_alone(const std::string& generic) const {
    if (spec_.terms.size() == 1) return;
    throw SetupError{"in " + printable(typed_) + ", the kernel's generic event " + generic + " takes no other terms",
                     "name one of the PMU's own events, which `sonde pmu list` shows"};
  }

  std::optional<TableEvent> named_event(const wire::PmuFolder& pmu, const std::string& name) {
    const auto aliases = pmu_file_names(pmu, "events");
    if (std::ranges::any_of(aliases, [&](const std::string& alias) { return same_name(alias, name); })) {
      const auto path = "events/" + name;
      return TableEvent{pmu_file_text(pmu, path), pmu_file_text(pmu, path + ".scale"),
                        pmu_file_text(pmu, path + ".unit")};
    }
    for (const auto& event : architected_arm_events(pmu, device_)) {
      if (!same_name(event.name, name)) continue;
      // The ARMv8 driver shows the aliases that the CPU's PMCEID registers claim.
      if (!pmu.name.starts_with("armv7") && !aliases.empty() && event.code != 0) {
        warning_ = printable(pmu.name) + " does not list " + name + " among its events, so it may count nothing";
      }
      // Before Linux 4.4 these PMUs had no format.
      return TableEvent{(find_pmu_file(pmu, "format/event") != nullptr ? "event=" : "config=") + hex_term(event.code)};
    }
    if (auto event = tables_.find ? tables_.find(pmu, name) : std::nullopt) return event;
    // "read" is likelier a wrong name than the code 0xead.
    const bool may_be_code = is_core_pmu(pmu) || name.find_first_of("0123456789") != std::string::npos;
    const auto code = may_be_code ? raw_code(name) : std::nullopt;
    if (!code) return std::nullopt;
    // Arm's drivers drop the bits that do not fit, and would count another event. As a term, the code is checked.
    const bool is_one_term = pmu.name.starts_with("arm") && find_pmu_file(pmu, "format/event") != nullptr;
    return TableEvent{(is_one_term ? "event=" : "config=") + hex_term(*code)};
  }

  // Adds nothing if the PMU does not know a word of the spec.
  void try_pmu(const wire::PmuFolder& pmu, bool first_is_event) {
    if (is_pmu_offline(pmu)) {
      if (first_is_event) return;
      throw SetupError{"no CPU of " + printable(pmu.name) + " is online", "bring one online, or name another PMU"};
    }
    warning_.clear();
    std::optional<TableEvent> event;
    std::vector<Term> terms;
    for (const auto& term : spec_.terms) {
      const bool is_event = first_is_event && &term == &spec_.terms.front();
      if (term.value || (!is_event && find_pmu_file(pmu, "format/" + term.name) != nullptr)) {
        terms.push_back(term);
        continue;
      }
      auto generic = is_core_pmu(pmu) ? find_generic_event(term.name) : std::nullopt;
      if (generic && generic->type == PERF_TYPE_SOFTWARE) generic.reset();
      // With other terms, as in cpu/instructions,cmask=1/, only the PMU's alias of that name will do.
      auto found = generic && spec_.terms.size() == 1 ? std::nullopt : named_event(pmu, term.name);
      if (generic && !found) {
        require_alone(term.name);
        // Arm's drivers tell their events by the CPU, and until Linux 6.6 refuse the PMU's type here.
        const bool is_hybrid = pmu.name.starts_with("cpu_");
        add(&pmu, generic->type, {generic->config | (is_hybrid ? std::uint64_t{pmu.type} << 32 : 0), 0, 0}, {});
        return;
      }
      if (!found) {
        unknown_ = term.name;
        return;
      }
      if (event) throw SetupError{printable(typed_) + " names two events", "put each in slashes of its own"};
      event = std::move(found);
    }
    if (event && !event->needed_filter.empty() && terms.empty()) {
      warning_ = printable(typed_ + " depends on " + event->needed_filter) +
                 ", and may count nothing until terms set that: write NAME/TERM=VALUE/";
    }
    if (event) {
      auto first = parse_terms(event->terms);
      first.insert(first.end(), terms.begin(), terms.end());
      terms = std::move(first);
    }
    add(&pmu, pmu.type, encode_terms(terms, pmu, typed_), event.value_or(TableEvent{}));
  }

  void add(const wire::PmuFolder* pmu, std::uint32_t type, const ConfigWords& words, const TableEvent& event) {
    ResolvedCounter counter{{}, typed_, {}, event.scale, event.unit, warning_};
    auto& choice = counter.choice;
    choice.type = type;
    choice.config = words[0];
    choice.config1 = words[1];
    choice.config2 = words[2];
    choice.period = period_;
    choice.memory = wish_.memory;

    const auto has = [&](char letter) { return spec_.modifiers.find(letter) != std::string::npos; };
    const bool some_levels = has('u') || has('k') || has('h');
    choice.exclude_user = some_levels && !has('u');
    choice.exclude_kernel = some_levels && !has('k');
    choice.exclude_hypervisor = some_levels && !has('h');
    choice.precision = static_cast<std::uint8_t>(std::ranges::count(spec_.modifiers, 'p'));
    const bool samples = wish_.use == CounterWish::Use::sample;
    // Only Intel's PMUs have this term, and only their precise samples have data addresses.
    const bool needs_pebs = wish_.memory && pmu != nullptr && find_pmu_file(*pmu, "format/ldlat") != nullptr &&
                            !same_name(spec_.body, "mem-loads-aux");
    if (has('P') || (choice.precision == 0 && samples && (event.only_precise || needs_pebs))) {
      choice.precision = wire::CounterChoice::most_precise;
    }

    if (pmu != nullptr) {
      const bool is_generic = type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
      const bool is_only_core = std::ranges::count_if(device_.pmus, is_core_pmu) == 1 && is_core_pmu(*pmu);
      if (!is_generic || !is_only_core) counter.pmu = pmu->name;
      choice.shared = is_shared_pmu(*pmu);
      choice.cpus = pmu_cpus(*pmu);
      check_use(*pmu, samples, some_levels);
    }
    placed_.push_back({std::move(counter), pmu});
  }

  void check_use(const wire::PmuFolder& pmu, bool samples, bool some_levels) const {
    const auto subject = printable(typed_ + " is of " + pmu.name);
    for (const auto* const tracer : {"arm_spe", "intel_pt", "intel_bts", "cs_etm"}) {
      if (!names_pmu(tracer, pmu.name)) continue;
      throw SetupError{subject + ", which delivers through AUX buffers", "Sonde does not read those"};
    }
    if (!is_shared_pmu(pmu)) return;
    if (samples) throw SetupError{subject + ", which CPUs share and cannot sample", "count it with `sonde stat`"};
    if (some_levels) {
      throw SetupError{subject + ", which CPUs share and cannot tell user from kernel", "leave out the modifiers"};
    }
  }

  EventSpec spec_;
  std::string typed_;
  const CounterWish& wish_;
  const wire::Pmus& device_;
  const EventLookup& tables_;
  std::string label_;
  std::uint64_t period_ = 0;
  std::string unknown_;
  std::string warning_;
  std::vector<PlacedCounter> placed_;
};

// A counter for each PMU that has the event: at least one, or it throws SetupError.
std::vector<PlacedCounter> place_event(const EventSpec& spec, const CounterWish& wish, const wire::Pmus& device,
                                       const EventLookup& tables) {
  return EventPlacer{spec, wish, device, tables}.place();
}

using Member = std::vector<PlacedCounter>;

const PlacedCounter* counter_on(const Member& member, const wire::PmuFolder* pmu) {
  const auto found = std::ranges::find(member, pmu, &PlacedCounter::pmu);
  return found != member.end() ? &*found : nullptr;
}

// The kernel's groups lie on one PMU each, though software events may join a core's.
std::vector<const wire::PmuFolder*> pmus_of_group(const std::vector<Member>& members) {
  std::vector<const wire::PmuFolder*> pmus;
  for (const auto& member : members) {
    for (const auto& other : members) {
      const auto* const first = member.front().pmu;
      const bool meet = std::ranges::any_of(member, [&](const auto& one) { return counter_on(other, one.pmu); });
      if (meet || first == nullptr || (other.front().pmu == nullptr && !is_shared_pmu(*first))) continue;
      throw SetupError{printable(member.front().counter.event + " and " + other.front().counter.event) +
                           " are of different PMUs, and cannot be one group",
                       "list them without the braces"};
    }
    for (const auto& one : member) {
      if (one.pmu != nullptr && std::ranges::find(pmus, one.pmu) == pmus.end()) pmus.push_back(one.pmu);
    }
  }
  if (pmus.empty()) pmus.push_back(nullptr);
  return pmus;
}

void append_group(std::vector<ResolvedCounter>& counters, const std::vector<Member>& members) {
  const auto pmus = pmus_of_group(members);
  for (const auto* const pmu : pmus) {
    const auto leader = counters.size();
    for (const auto& member : members) {
      const bool is_software = member.front().pmu == nullptr;
      const auto* const placed = is_software ? &member.front() : counter_on(member, pmu);
      if (placed == nullptr) continue;
      counters.push_back(placed->counter);
      auto& choice = counters.back().choice;
      choice.joins_group = counters.size() - 1 != leader;
      if (!is_software || pmu == nullptr) continue;
      choice.cpus = pmu_cpus(*pmu);
      if (pmus.size() > 1) choice.name = pmu->name + "/" + choice.name + "/";
    }
  }
}

std::vector<std::string> memory_specs(const wire::Pmus& device) {
  std::vector<std::string> specs;
  for (const auto& pmu : device.pmus) {
    const auto has = [&](std::string_view path) { return find_pmu_file(pmu, path) != nullptr; };
    const auto on = pmu.name + "/";
    if (pmu.name == "ibs_op") specs.push_back(on + "/");
    if (!is_core_pmu(pmu) || is_pmu_offline(pmu)) continue;
    // Intel's events tell addresses only through PEBS. POWER's always do.
    const bool is_intel = has("format/ldlat");
    if (has("events/mem-loads")) {
      // Loads quicker than 30 cycles hit the nearest caches, and would crowd out those that contend.
      const auto loads = on + (is_intel ? "mem-loads,ldlat=30/P" : "mem-loads/");
      // intel_pmu_hw_config refuses to tell a load's source unless this event is in its group.
      specs.push_back(has("events/mem-loads-aux") ? ("{" + on + "mem-loads-aux/,").append(loads) + "}" : loads);
    } else if (pmu.name == "cpu" && has("events/mem_access")) {
      specs.push_back(on + "mem_access/");  // POWER8. Arm's event of this name has no addresses.
    }
    if (has("events/mem-stores")) specs.push_back(on + (is_intel ? "mem-stores/P" : "mem-stores/"));
  }
  if (specs.empty()) throw no_memory_events(device);
  return specs;
}

}  // namespace

void check_counter_spec(std::string_view spec) { parse_counter_spec(spec); }

std::vector<ResolvedCounter> resolve_counters(const CounterWish& wish, const wire::Pmus& device,
                                              const EventLookup& tables) {
  const bool samples = wish.use == CounterWish::Use::sample;
  const auto most = samples ? wire::CounterChoice::most_sampled : wire::CounterChoice::most_counted;
  const auto check_count = [&](std::size_t count) {
    if (count <= most) return;
    throw SetupError{"more than " + std::to_string(most) + " counters are asked for",
                     "ask for fewer: an event takes one on each PMU that has it"};
  };
  const bool chooses = wish.memory && wish.specs.empty();
  std::vector<ResolvedCounter> counters;
  for (const auto& spec : chooses ? memory_specs(device) : wish.specs) {
    for (const auto& group : parse_counter_spec(spec)) {
      std::vector<Member> members;
      auto count = counters.size();
      for (const auto& event : group) {
        members.push_back(place_event(event, wish, device, tables));
        check_count(count += members.back().size());
        if (chooses && event.body == "mem-loads-aux") members.back().front().counter.choice.memory = false;
      }
      append_group(counters, members);
      check_count(counters.size());
    }
  }
  return counters;
}

}  // namespace sonde
