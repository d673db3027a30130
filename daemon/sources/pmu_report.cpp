#include "daemon/sources/pmu_report.hpp"

#include <linux/perf_event.h>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "daemon/sources/description.hpp"

namespace sonde {
namespace {

constexpr const char* pmu_root = "/sys/bus/event_source/devices/";

std::string trimmed_file(const std::string& path) { return std::string{trim(read_file(path).value_or(""))}; }

// The lists of flags are most of the text, and on a large server would fill a frame.
std::string cpuinfo_without_flags() {
  constexpr std::size_t longest_line = 160;
  const auto whole = read_file("/proc/cpuinfo").value_or("");
  std::string kept;
  for (std::string_view rest = whole; !rest.empty();) {
    const auto line = take_until(rest, '\n');
    if (line.size() <= longest_line) kept.append(line).push_back('\n');
  }
  return kept;
}

void add_files(wire::PmuFolder& pmu) {
  const auto folder = pmu_root + pmu.name + '/';
  const auto add = [&](const std::string& path) {
    if (const auto text = read_file(folder + path)) pmu.files.push_back({path, std::string{trim(*text)}});
  };
  add("cpus");
  add("cpumask");
  add("identifier");
  for (const std::string part : {"format/", "events/", "caps/"}) {
    for (const auto& name : list_folder(folder + part)) add(part + name);
  }
}

}  // namespace

std::vector<wire::PmuFolder> list_pmus() {
  std::vector<wire::PmuFolder> pmus;
  for (const auto& name : list_folder(pmu_root)) {
    const auto type = parse_number<std::uint32_t>(trimmed_file(pmu_root + name + "/type"));
    if (type) pmus.push_back({name, *type, {}});
  }
  return pmus;
}

wire::Pmus report_pmus() {
  wire::Pmus report{kernel_arch(), cpuinfo_without_flags(), list_pmus()};
  if (has_false_pmu()) std::erase_if(report.pmus, [](const auto& pmu) { return pmu.type == PERF_TYPE_RAW; });
  for (auto& pmu : report.pmus) add_files(pmu);
  return report;
}

bool has_false_pmu() { return read_file("/proc/cpuinfo").value_or("").find(": QEMU e500\n") != std::string::npos; }

std::uint32_t cache_line_size() {
  const std::string root = "/sys/devices/system/cpu/cpu0/cache/";
  for (const auto& name : list_folder(root)) {
    if (trimmed_file(root + name + "/type") == "Instruction") continue;
    if (const auto size = parse_number<std::uint32_t>(trimmed_file(root + name + "/coherency_line_size"))) return *size;
  }
  return 0;
}

}  // namespace sonde
