#pragma once

#include "common/wire/counters.hpp"

// What sysfs shows on a few machines, from the kernel's drivers.
namespace sonde::test {

inline wire::PmuFolder intel_core(const std::string& name, std::uint32_t type, std::vector<wire::PmuFile> more = {}) {
  more.insert(more.end(), {{"format/event", "config:0-7"},
                           {"format/umask", "config:8-15"},
                           {"format/edge", "config:18"},
                           {"format/any", "config:21"},
                           {"format/inv", "config:23"},
                           {"format/cmask", "config:24-31"},
                           {"format/offcore_rsp", "config1:0-63"},
                           {"format/ldlat", "config1:0-15"},
                           {"format/frontend", "config1:0-23"},
                           {"events/instructions", "event=0xc0"},
                           {"events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
                           {"events/mem-stores", "event=0xcd,umask=0x2"}});
  return {name, type, more};
}

inline wire::PmuFolder intel_qpi(const std::string& name, std::uint32_t type) {
  return {name,
          type,
          {{"cpumask", "0,8"},
           {"format/event", "config:0-7,21"},
           {"format/umask", "config:8-15"},
           {"format/thresh", "config:24-31"},
           {"format/mask0", "config2:0-31"},
           {"events/drs_data", "event=0x102,umask=0x08"},
           {"events/drs_data.scale", "8"},
           {"events/drs_data.unit", "Bytes"},
           {"events/matched", "event=0x138,mask0=?"}}};
}

inline wire::Pmus xeon() {
  return {"x86_64",
          "processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 45\nmodel name\t: x\nstepping\t: 7\n",
          {intel_core("cpu", 4), {"software", 1, {}}, intel_qpi("uncore_qpi_0", 20), intel_qpi("uncore_qpi_1", 21)}};
}

inline wire::Pmus alder_lake() {
  return {"x86_64",
          "processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 151\nstepping\t: 2\n",
          {intel_core("cpu_atom", 10, {{"cpus", "2-3"}}),
           intel_core("cpu_core", 4, {{"cpus", "0-1"}, {"events/mem-loads-aux", "event=0x03,umask=0x82"}})}};
}

inline std::string arm_cpuinfo(const std::vector<std::string>& parts, const std::string& architecture) {
  std::string text;
  for (std::size_t cpu = 0; cpu < parts.size(); ++cpu) {
    text += "processor\t: " + std::to_string(cpu) + "\nCPU implementer\t: 0x41\nCPU architecture: " + architecture +
            "\nCPU variant\t: 0x1\nCPU part\t: " + parts[cpu] + "\nCPU revision\t: 4\n\n";
  }
  return text;
}

inline wire::PmuFolder armv8_core(const std::string& name, std::uint32_t type, const std::string& cpus) {
  return {name,
          type,
          {{"cpus", cpus},
           {"format/event", "config:0-15"},
           {"format/long", "config1:0"},
           {"events/cpu_cycles", "event=0x0011"},
           {"events/mem_access", "event=0x0013"}}};
}

inline wire::Pmus big_little() {
  return {"aarch64",
          arm_cpuinfo({"0xd03", "0xd03", "0xd08", "0xd08"}, "8"),
          {{"arm_dsu_0", 9, {{"cpumask", "0"}, {"format/event", "config:0-31"}, {"events/cpu_cycles", "event=0x11"}}},
           armv8_core("armv8_cortex_a53", 7, "0-1"),
           armv8_core("armv8_cortex_a72", 8, "2-3")}};
}

// A 32-bit kernel names the PMU after the device tree's "compatible", whatever the core is.
inline wire::Pmus arm32(const std::string& part) {
  return {"armv7l",
          arm_cpuinfo({part, part}, "7"),
          {{"armv7_cortex_a7", 6, {{"cpus", "0-1"}, {"format/event", "config:0-7"}}}}};
}

}  // namespace sonde::test
