#include "host/decode/pmu/cpu_identity.hpp"

#include <fmt/core.h>

#include "common/base/text.hpp"
#include "common/pmu/cpuinfo.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {
namespace {

// The word after `label`.
std::string word_after(std::string_view text, std::string_view label) {
  const auto place = text.find(label);
  if (place == std::string_view::npos) return "";
  text.remove_prefix(place + label.size());
  return std::string{take_word(text)};
}

}  // namespace

CpuIdentity identify_cpu(std::string_view cpuinfo, const std::vector<std::uint32_t>& cpus) {
  const auto value = [&](std::string_view key) { return cpuinfo_value(cpuinfo, cpus, key); };
  CpuIdentity cpu;
  if (const auto arm = arm_cpu_id(cpuinfo, cpus)) {
    cpu.arm_id = arm->implementer << 12 | arm->part;
    cpu.names = {hex_term(*cpu.arm_id)};
  } else if (const auto model = parse_term_value(value("model")); model && !value("cpu family").empty()) {
    const auto name = fmt::format("{}-{}-{:X}", value("vendor_id"), value("cpu family"), *model);
    if (const auto stepping = parse_term_value(value("stepping")))
      cpu.names = {fmt::format("{}-{:X}", name, *stepping)};
    cpu.names.push_back(name);
  } else if (const auto version = word_after(value("revision"), "(pvr "); !version.empty()) {
    cpu.names = {version + word_after(value("revision"), "(pvr " + version).substr(0, 4)};
  } else if (const auto machine = word_after(cpuinfo, "machine = "); !machine.empty()) {
    // The kernel's patterns also hold the counter facility's version, which cpuinfo lacks but the machine implies.
    for (const auto* const facility : {"3.5", "3.6", "3.7", "3.8"}) {
      cpu.names.push_back(fmt::format("IBM,{},0,{},0", machine, facility));
    }
  }
  return cpu;
}

}  // namespace sonde
