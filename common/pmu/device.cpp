#include "common/pmu/device.hpp"

#include <linux/perf_event.h>

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {

const wire::PmuFile* find_pmu_file(const wire::PmuFolder& pmu, std::string_view path) {
  for (const auto& file : pmu.files) {
    if (same_name(file.path, path)) return &file;
  }
  return nullptr;
}

std::vector<std::string> pmu_file_names(const wire::PmuFolder& pmu, std::string_view subfolder) {
  std::vector<std::string> names;
  for (const auto& file : pmu.files) {
    std::string_view name = file.path;
    if (take_until(name, '/') != subfolder || name.empty()) continue;
    if (name.ends_with(".scale") || name.ends_with(".unit") || name.ends_with(".per-pkg")) continue;
    if (!name.ends_with(".snapshot")) names.emplace_back(name);
  }
  return names;
}

bool is_core_pmu(const wire::PmuFolder& pmu) {
  // Arm's PMUs had no "cpus" before Linux 4.9.
  return pmu.type == PERF_TYPE_RAW || pmu.name == "cpu" || pmu.name == "cpum_cf" || pmu.name.starts_with("armv") ||
         find_pmu_file(pmu, "cpus") != nullptr;
}

bool is_shared_pmu(const wire::PmuFolder& pmu) { return !is_core_pmu(pmu) && find_pmu_file(pmu, "cpumask") != nullptr; }

bool is_pmu_offline(const wire::PmuFolder& pmu) {
  const auto* const file = find_pmu_file(pmu, is_core_pmu(pmu) ? "cpus" : "cpumask");
  return file != nullptr && file->text.empty();
}

std::vector<std::uint32_t> pmu_cpus(const wire::PmuFolder& pmu) {
  constexpr std::uint32_t most_cpus = 16384;
  const auto* const file = find_pmu_file(pmu, is_core_pmu(pmu) ? "cpus" : "cpumask");
  std::vector<std::uint32_t> cpus;
  for (auto rest = file != nullptr ? trim(file->text) : ""; !rest.empty();) {
    auto range = take_until(rest, ',');
    const auto first = parse_number<std::uint32_t>(take_until(range, '-'));
    const auto last = range.empty() ? first : parse_number<std::uint32_t>(range);
    if (!first || !last || *last < *first || *last >= most_cpus || (!cpus.empty() && *first <= cpus.back())) {
      throw SetupError{printable(pmu.name) + " gives its CPUs as \"" + printable(file->text) + "\"",
                       "a list such as 0-3,8 was expected"};
    }
    for (auto cpu = *first; cpu <= *last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

bool names_pmu(std::string_view family, std::string_view pmu_name) {
  constexpr std::string_view uncore = "uncore_";
  if (pmu_name.starts_with(uncore) && !same_name(family.substr(0, uncore.size()), uncore)) {
    pmu_name.remove_prefix(uncore.size());
  }
  if (family.empty() || !same_name(family, pmu_name.substr(0, family.size()))) return false;
  const auto suffix = pmu_name.substr(family.size());
  if (suffix.empty()) return true;
  // After an underscore may stand a device's address, as in smmuv3_pmcg_ff88840.
  if (suffix.starts_with('_')) {
    return parse_number<std::uint64_t>(suffix.substr(1), suffix.size() > 5 ? 16 : 10).has_value();
  }
  // uncore_qpi_1 does not name uncore_qpi_10.
  return (family.back() < '0' || family.back() > '9') && parse_number<std::uint64_t>(suffix).has_value();
}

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
  return ArmCpuId{*implementer, *part};
}

}  // namespace sonde
