#include "daemon/sources/cpu_list.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace sonde {

std::vector<std::uint32_t> parse_cpu_list(std::string_view text) {
  std::vector<std::uint32_t> cpus;
  while (!text.empty()) {
    auto range = trim(take_until(text, ','));
    const auto first = parse_number<std::uint16_t>(take_until(range, '-'));
    const auto last = range.empty() ? first : parse_number<std::uint16_t>(range);
    if (!first || !last) continue;
    for (std::uint32_t cpu = *first; cpu <= *last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

std::vector<std::uint32_t> cpus_that_are(const std::string& state) {
  const auto path = "/sys/devices/system/cpu/" + state;
  const auto text = read_file(path);
  if (!text) throw SetupError{"cannot read " + path + ": " + error_text(errno), "mount sysfs at /sys"};
  return parse_cpu_list(*text);
}

// A capacity is that of a CPU at its top frequency, out of 1024 for the device's strongest.
std::uint64_t speed_headroom_percent(std::uint32_t cpu, const std::string& folder) {
  const auto number = [&](const char* file) {
    const auto text = read_file(folder + "/cpu" + std::to_string(cpu) + '/' + file).value_or("");
    return parse_number<std::uint32_t>(trim(text)).value_or(0);
  };
  std::uint64_t percent = 100;
  if (const auto now = number("cpufreq/scaling_cur_freq"))
    percent = percent * std::max(now, number("cpufreq/cpuinfo_max_freq")) / now;
  if (const auto capacity = number("cpu_capacity")) percent = percent * std::max(capacity, 1024U) / capacity;
  return percent;
}

OnlineSpell::OnlineSpell(std::uint32_t cpu)
    : cpu_{cpu},
      topology_{File::try_open("/sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/topology/core_id", O_RDONLY)} {}

// The folder is removed with the CPU and made anew (drivers/base/topology.c), so the open file stays dead. Asking an
// event would tell too, but would wake its CPU.
bool OnlineSpell::is_over() const {
  if (!topology_) {
    const auto online = read_file("/sys/devices/system/cpu/online");
    return online && !std::ranges::binary_search(parse_cpu_list(*online), cpu_);
  }
  std::array<std::uint8_t, 1> digit{};
  return !topology_.read_at(0, digit) && errno == ENODEV;
}

}  // namespace sonde
