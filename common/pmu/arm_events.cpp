#include "common/pmu/arm_events.hpp"

#include "common/base/text.hpp"
#include "common/pmu/cpuinfo.hpp"
#include "common/pmu/folder.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {
namespace {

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
