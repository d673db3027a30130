#include "common/pmu/advice.hpp"

#include <algorithm>
#include <numeric>

#include "common/base/text.hpp"
#include "common/pmu/arm_events.hpp"
#include "common/pmu/folder.hpp"
#include "common/pmu/generic_events.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {
namespace {

std::size_t edits_between(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : from) {
    auto diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const auto best = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == to[i - 1] ? 0U : 1U)});
      diagonal = row[i];
      row[i] = best;
    }
  }
  return row.back();
}

bool has_core_pmu(const wire::Pmus& device) { return std::ranges::any_of(device.pmus, is_core_pmu); }

bool is_arm_device(const wire::Pmus& device) {
  return device.arch.starts_with("arm") || device.arch.starts_with("aarch64");
}

std::string why_no_pmu(const wire::Pmus& device) {
  return is_arm_device(device) ? "the kernel needs CONFIG_HW_PERF_EVENTS and a pmu node in the device tree that it has a "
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

std::vector<std::string> close_names(std::string_view name, const std::vector<std::string>& known) {
  constexpr std::size_t most_names = 3;
  constexpr std::size_t longest_compared = 256;
  std::vector<std::string> close;
  if (name.size() > longest_compared) return close;
  const auto wanted = lower_case(name);
  const std::size_t most_edits = wanted.size() < 5 ? 1 : 2;
  // The last round takes the names that only begin alike.
  for (std::size_t edits = 0; edits <= most_edits + 1; ++edits) {
    for (const auto& candidate : known) {
      if (close.size() == most_names) return close;
      const auto lower = lower_case(candidate);
      const bool fits = edits > most_edits
                            ? wanted.size() > 3 && lower.starts_with(wanted)
                            : lower.size() <= wanted.size() + edits && edits_between(wanted, lower) == edits;
      const auto is_same = [&](const std::string& other) { return same_name(other, lower); };
      if (fits && std::ranges::none_of(close, is_same)) close.push_back(candidate);
    }
  }
  return close;
}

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
  const auto close = close_names(name, more_names);
  const bool is_elsewhere = !close.empty() && same_name(close.front(), name);
  if (!has_core_pmu(device) && (close.empty() || is_elsewhere)) return no_core_pmu(name, device);
  if (is_elsewhere) {
    return {name + " is an event of a PMU that the device lacks, or of another than the one named",
            "`sonde pmu list --target TARGET` shows each event's PMU"};
  }
  std::string remedy = close.empty() ? "" : "did you mean " + printable(join(close, " or ")) + "? ";
  remedy += "`sonde pmu list` searches the names";
  if (!has_tables) remedy += ", and a vendor's names need its event table: give `sonde` --table";
  return {"the device has no event named " + name, remedy};
}

}  // namespace sonde
