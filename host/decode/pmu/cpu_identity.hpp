#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sonde {

// A CPU as tables know it.
struct CpuIdentity {
  std::vector<std::string> names;       // The forms that a mapfile may match, the fullest first. None if unknown.
  std::optional<std::uint64_t> arm_id;  // Implementer and part, as Arm's tables have them: 0x41d03.
};

// Of the first of `cpus`; with none, of the first CPU.
CpuIdentity identify_cpu(std::string_view cpuinfo, const std::vector<std::uint32_t>& cpus);

}  // namespace sonde
