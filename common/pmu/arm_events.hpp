#pragma once

#include "common/wire/counters.hpp"

namespace sonde {

struct ArmEvent {
  std::string_view name;
  std::uint32_t code = 0;
};

// The common events that the architecture of this PMU's CPU numbers. None unless it is an ARMv7 or later core's.
std::vector<ArmEvent> architected_arm_events(const wire::PmuFolder& pmu, const wire::Pmus& device);

}  // namespace sonde
