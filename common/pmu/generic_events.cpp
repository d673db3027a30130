#include "common/pmu/generic_events.hpp"

#include <linux/perf_event.h>

#include "common/base/text.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {
namespace {

// Each list is in the order of the kernel's numbers. As one string, it costs the daemon no pointers.
constexpr std::string_view hardware_names =
    "cycles instructions cache-references cache-misses branches branch-misses bus-cycles stalled-cycles-frontend "
    "stalled-cycles-backend ref-cycles";
constexpr std::string_view software_names =
    "cpu-clock task-clock page-faults context-switches cpu-migrations minor-faults major-faults alignment-faults "
    "emulation-faults dummy bpf-output cgroup-switches";
constexpr std::string_view cache_names = "L1-dcache L1-icache LLC dTLB iTLB branch node";
constexpr std::string_view cache_uses = "loads load-misses stores store-misses prefetches prefetch-misses";

constexpr std::string_view other_names =
    "cpu-cycles cycles branch-instructions branches idle-cycles-frontend stalled-cycles-frontend "
    "idle-cycles-backend stalled-cycles-backend faults page-faults cs context-switches migrations cpu-migrations";

void add_generic(std::vector<GenericEvent>& events, std::uint32_t type, std::string_view names) {
  for (std::uint64_t config = 0; !names.empty(); ++config) {
    events.push_back({std::string{take_word(names)}, type, config});
  }
}

}  // namespace

std::vector<GenericEvent> generic_events() {
  std::vector<GenericEvent> events;
  add_generic(events, PERF_TYPE_HARDWARE, hardware_names);
  add_generic(events, PERF_TYPE_SOFTWARE, software_names);
  auto caches = cache_names;
  for (std::uint64_t cache = 0; !caches.empty(); ++cache) {
    const auto prefix = std::string{take_word(caches)} + "-";
    auto uses = cache_uses;
    for (std::uint64_t use = 0; !uses.empty(); ++use) {
      const auto config = cache | (use / 2) << 8 | (use % 2) << 16;
      events.push_back({prefix + std::string{take_word(uses)}, PERF_TYPE_HW_CACHE, config});
    }
  }
  return events;
}

std::optional<GenericEvent> find_generic_event(std::string_view name) {
  for (auto pairs = other_names; !pairs.empty();) {
    const auto other = take_word(pairs);
    const auto usual = take_word(pairs);
    if (same_name(name, other)) name = usual;
  }
  for (auto& event : generic_events()) {
    if (same_name(name, event.name)) return std::move(event);
  }
  return std::nullopt;
}

}  // namespace sonde
