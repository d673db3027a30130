#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sonde {

// A list such as "0-2,5", as in /sys/devices/system/cpu/online.
std::vector<std::uint32_t> parse_cpu_list(std::string_view text);
// `state` is "online", "present" or "possible".
std::vector<std::uint32_t> cpus_that_are(const std::string& state);

}  // namespace sonde
