#include "common/pmu/cpuinfo.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {

std::string_view cpuinfo_value(std::string_view cpuinfo, const std::vector<std::uint32_t>& cpus, std::string_view key) {
  std::string_view last;
  std::size_t found = 0;
  bool is_wanted = cpus.empty();
  while (!cpuinfo.empty()) {
    auto line = take_until(cpuinfo, '\n');
    const auto name = trim(take_until(line, ':'));
    if (name == key) {
      last = trim(line);
      if (is_wanted) return last;
      ++found;
    } else if (name == "processor" && !cpus.empty()) {
      const auto cpu = parse_number<std::uint32_t>(trim(line));
      is_wanted = cpu && std::ranges::binary_search(cpus, *cpu);
    }
  }
  // Old Arm kernels list the processors first, and then one identity for them all.
  return found == 1 ? last : std::string_view{};
}

std::optional<ArmCpuId> arm_cpu_id(std::string_view cpuinfo, const std::vector<std::uint32_t>& cpus) {
  const auto number = [&](std::string_view key) { return parse_term_value(cpuinfo_value(cpuinfo, cpus, key)); };
  const auto implementer = number("CPU implementer");
  const auto part = number("CPU part");
  if (!implementer || !part) return std::nullopt;
  return ArmCpuId{*implementer, *part, number("CPU variant").value_or(0), number("CPU revision").value_or(0)};
}

}  // namespace sonde
