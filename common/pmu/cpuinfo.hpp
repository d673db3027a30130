#pragma once

#include <string_view>

#include "common/wire/counters.hpp"

namespace sonde {

// The value of `key` in /proc/cpuinfo for the first of these CPUs that is online (with none, for any), or else the one
// that the file gives for all CPUs. Empty if there is none.
std::string_view cpuinfo_value(std::string_view cpuinfo, const std::vector<std::uint32_t>& cpus, std::string_view key);

struct ArmCpuId {
  std::uint64_t implementer = 0;
  std::uint64_t part = 0;
  std::uint64_t variant = 0;
  std::uint64_t revision = 0;
};

std::optional<ArmCpuId> arm_cpu_id(std::string_view cpuinfo, const std::vector<std::uint32_t>& cpus);

}  // namespace sonde
