#include "common/pmu/advice.hpp"

#include <linux/perf_event.h>

#include <algorithm>

#include "common/base/text.hpp"
#include "common/base/typed_names.hpp"
#include "common/pmu/device.hpp"
#include "common/pmu/known_events.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {
namespace {

bool has_core_pmu(const wire::Pmus& device) { return std::ranges::any_of(device.pmus, is_core_pmu); }

bool is_arm_device(const wire::Pmus& device) {
  return device.arch.starts_with("arm") || device.arch.starts_with("aarch64");
}

std::string why_no_pmu(const wire::Pmus& device) {
  return is_arm_device(device)
             ? "the kernel needs CONFIG_HW_PERF_EVENTS and a pmu node in the device tree that it has a "
               "driver for, and a virtual machine needs its PMU turned on"
             : "the kernel needs a driver for this CPU's PMU, and a virtual machine needs its PMU "
               "turned on";
}

std::string why_no_memory_events(const wire::Pmus& device) {
  const auto spe = std::ranges::find_if(device.pmus, [](const auto& pmu) { return names_pmu("arm_spe", pmu.name); });
  if (spe != device.pmus.end()) {
    return "its Statistical Profiling Extension (SPE) unit, " + printable(spe->name) +
           ", delivers them through AUX buffers, which Sonde does not read";
  }
  if (device.arch.starts_with("aarch64") || device.arch.starts_with("armv8")) {
    return "on arm64 they come from the Statistical Profiling Extension (SPE), and it has no SPE unit (arm_spe_0), "
           "like most virtual machines and cores before ARMv8.2";
  }
  if (is_arm_device(device)) return "most ARM32 cores have no such source, and Arm's SPE unit exists only on arm64";
  if (device.arch == "x86_64" || device.arch.ends_with("86")) {
    return "it has neither Intel's PEBS events (mem-loads, mem-stores) nor AMD's ibs_op, which most virtual machines "
           "hide";
  }
  if (device.arch.starts_with("ppc")) return "it has no mem-loads or mem_access event, which came with POWER8";
  return "no PMU of this " + printable(device.arch) + " CPU has a mem-loads event";
}

}  // namespace

SetupError no_core_pmu(const std::string& event, const wire::Pmus& device) {
  return {"cannot count " + printable(event) + ": the device has no hardware counters (its kernel offers no CPU PMU)",
          "use a software event such as cpu-clock; for hardware events " + why_no_pmu(device)};
}

SetupError no_such_pmu(const std::string& name, const wire::Pmus& device) {
  std::vector<std::string> names;
  for (const auto& pmu : device.pmus) names.push_back(pmu.name);
  return {"the device has no PMU named " + name + (has_core_pmu(device) ? "" : ", and no hardware counters in its CPU"),
          names.empty() ? why_no_pmu(device) : "it has " + printable(join(names, ", "))};
}

SetupError no_memory_events(const wire::Pmus& device) {
  return {"the device cannot sample loads and stores with their addresses: " + why_no_memory_events(device),
          "--mem --counter page-faults gives the addresses of faults on any CPU, though not cache-line contention"};
}

SetupError no_such_event(const std::string& name, const wire::Pmus& device, std::vector<std::string> more_names) {
  const bool has_tables = !more_names.empty();
  for (auto& event : generic_events()) more_names.push_back(std::move(event.name));
  for (const auto& pmu : device.pmus) {
    for (auto& alias : pmu_file_names(pmu, "events")) more_names.push_back(std::move(alias));
    for (const auto& event : architected_arm_events(pmu, device)) more_names.emplace_back(event.name);
  }
  for (auto& known : more_names) known = lower_case(known);
  const auto close = near_names(lower_case(name), more_names);
  const bool is_elsewhere = std::ranges::count(more_names, lower_case(name)) != 0;
  if (!has_core_pmu(device)) {
    // It may well be a CPU's event, unless it is a slip for one that the device can count.
    const auto meant = close.empty() ? std::nullopt : find_generic_event(close.front());
    if (!meant || meant->type != PERF_TYPE_SOFTWARE) return no_core_pmu(name, device);
  }
  if (is_elsewhere) {
    return {name + " is an event of a PMU that the device lacks, or of another than the one named",
            "`sonde pmu list --target TARGET` shows each event's PMU"};
  }
  std::string remedy = close.empty() ? "" : "did you mean " + printable(join(close, " or ")) + "? ";
  remedy += "`sonde pmu list` searches the names";
  if (!has_tables) remedy += ", and a vendor's names need its event table: give `sonde` --table";
  return {"there is no event named " + name, remedy};
}

}  // namespace sonde
