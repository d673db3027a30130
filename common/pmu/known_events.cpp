#include "common/pmu/known_events.hpp"

#include <linux/perf_event.h>

#include "common/base/text.hpp"
#include "common/pmu/device.hpp"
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

// Codes count up from 0, or from the last one given.
constexpr std::string_view arm_event_names =
    "SW_INCR L1I_CACHE_REFILL L1I_TLB_REFILL L1D_CACHE_REFILL L1D_CACHE L1D_TLB_REFILL LD_RETIRED ST_RETIRED "
    "INST_RETIRED EXC_TAKEN EXC_RETURN CID_WRITE_RETIRED PC_WRITE_RETIRED BR_IMMED_RETIRED BR_RETURN_RETIRED "
    "UNALIGNED_LDST_RETIRED BR_MIS_PRED CPU_CYCLES BR_PRED MEM_ACCESS L1I_CACHE L1D_CACHE_WB L2D_CACHE "
    "L2D_CACHE_REFILL L2D_CACHE_WB BUS_ACCESS MEMORY_ERROR INST_SPEC TTBR_WRITE_RETIRED BUS_CYCLES CHAIN "
    "L1D_CACHE_ALLOCATE L2D_CACHE_ALLOCATE BR_RETIRED BR_MIS_PRED_RETIRED STALL_FRONTEND STALL_BACKEND L1D_TLB "
    "L1I_TLB L2I_CACHE L2I_CACHE_REFILL L3D_CACHE_ALLOCATE L3D_CACHE_REFILL L3D_CACHE L3D_CACHE_WB L2D_TLB_REFILL "
    "L2I_TLB_REFILL L2D_TLB L2I_TLB REMOTE_ACCESS LL_CACHE LL_CACHE_MISS DTLB_WALK ITLB_WALK LL_CACHE_RD "
    "LL_CACHE_MISS_RD REMOTE_ACCESS_RD L1D_CACHE_LMISS_RD OP_RETIRED OP_SPEC STALL STALL_SLOT_BACKEND "
    "STALL_SLOT_FRONTEND STALL_SLOT "
    "0x4000 SAMPLE_POP SAMPLE_FEED SAMPLE_FILTRATE SAMPLE_COLLISION CNT_CYCLES STALL_BACKEND_MEM L1I_CACHE_LMISS "
    "0x4009 L2D_CACHE_LMISS_RD L2I_CACHE_LMISS L3D_CACHE_LMISS_RD "
    "0x4020 LDST_ALIGN_LAT LD_ALIGN_LAT ST_ALIGN_LAT 0x4024 MEM_ACCESS_CHECKED MEM_ACCESS_CHECKED_RD "
    "MEM_ACCESS_CHECKED_WR";

// A 32-bit kernel drives an ARMv8 core as an ARMv7 one, and names its PMU so: only the part number tells.
std::uint32_t last_arm_event(const wire::PmuFolder& pmu, const wire::Pmus& device) {
  constexpr std::uint32_t last_of_pmu_v1 = 0x12;
  constexpr std::uint32_t last_of_pmu_v2 = 0x1d;
  constexpr std::uint32_t last_of_one_byte = 0xff;
  if (!pmu.name.starts_with("armv7")) return UINT32_MAX;
  const auto cpu = arm_cpu_id(device.cpuinfo, pmu_cpus(pmu));
  if (!cpu || cpu->implementer != 0x41) return last_of_pmu_v2;
  if (cpu->part >= 0xd00) return last_of_one_byte;
  return cpu->part == 0xc08 || cpu->part == 0xc09 ? last_of_pmu_v1 : last_of_pmu_v2;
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

std::vector<ArmEvent> architected_arm_events(const wire::PmuFolder& pmu, const wire::Pmus& device) {
  std::vector<ArmEvent> events;
  if (!pmu.name.starts_with("armv") || pmu.name.starts_with("armv5") || pmu.name.starts_with("armv6")) return events;
  const auto last = last_arm_event(pmu, device);
  std::uint32_t code = 0;
  for (auto names = arm_event_names; !names.empty();) {
    const auto word = take_word(names);
    if (const auto jump = parse_term_value(word)) {
      code = static_cast<std::uint32_t>(*jump);
    } else if (code <= last) {
      events.push_back({word, code++});
    }
  }
  return events;
}

}  // namespace sonde
