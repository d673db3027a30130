#include "daemon/sources/cpu_list.hpp"

#include <cerrno>

#include "common/base/error.hpp"
#include "common/base/file.hpp"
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

}  // namespace sonde
