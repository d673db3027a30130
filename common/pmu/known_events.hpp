#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/wire/counters.hpp"

// The events that have names without any table.
namespace sonde {

struct GenericEvent {
  std::string name;
  std::uint32_t type = 0;
  std::uint64_t config = 0;
};

std::vector<GenericEvent> generic_events();

// In any letter case, and by perf's other names too, such as "cs".
std::optional<GenericEvent> find_generic_event(std::string_view name);

struct ArmEvent {
  std::string_view name;
  std::uint32_t code = 0;
};

// The common events that the architecture of this PMU's CPU numbers. None unless it is an ARMv7 or later core's.
std::vector<ArmEvent> architected_arm_events(const wire::PmuFolder& pmu, const wire::Pmus& device);

}  // namespace sonde
