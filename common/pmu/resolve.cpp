#include "common/pmu/resolve.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/pmu/advice.hpp"
#include "common/pmu/folder.hpp"
#include "common/pmu/one_event.hpp"

namespace sonde {
namespace {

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
