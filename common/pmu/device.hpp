#pragma once

#include <string_view>

#include "common/wire/counters.hpp"

// What a device says of its PMUs, in their folders in sysfs, and of its CPUs, in /proc/cpuinfo.
namespace sonde {

// The file whose path matches in any letter case.
const wire::PmuFile* find_pmu_file(const wire::PmuFolder& pmu, std::string_view path);

// The names of the files in "format" or "events", less those that describe another, such as "x.scale".
std::vector<std::string> pmu_file_names(const wire::PmuFolder& pmu, std::string_view subfolder);

// The PMU of a CPU's cores, as against that of a package or a device.
bool is_core_pmu(const wire::PmuFolder& pmu);
// It counts for many CPUs, and is opened on one of them.
bool is_shared_pmu(const wire::PmuFolder& pmu);
// Its list of CPUs is there, but empty.
bool is_pmu_offline(const wire::PmuFolder& pmu);
// Ascending. Empty for all.
std::vector<std::uint32_t> pmu_cpus(const wire::PmuFolder& pmu);

// "qpi" and "uncore_qpi" both name uncore_qpi, uncore_qpi_0 and uncore_qpi_1.
bool names_pmu(std::string_view family, std::string_view pmu_name);

// The value of `key` in /proc/cpuinfo for the first of these CPUs that is online (with none, for any), or else the one
// that the file gives for all CPUs. Empty if there is none.
std::string_view cpuinfo_value(std::string_view cpuinfo, const std::vector<std::uint32_t>& cpus, std::string_view key);

struct ArmCpuId {
  std::uint64_t implementer = 0;
  std::uint64_t part = 0;
};

std::optional<ArmCpuId> arm_cpu_id(std::string_view cpuinfo, const std::vector<std::uint32_t>& cpus);

}  // namespace sonde
