#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/file.hpp"

namespace sonde {

// A list such as "0-2,5", as in /sys/devices/system/cpu/online.
std::vector<std::uint32_t> parse_cpu_list(std::string_view text);
// `state` is "online", "present" or "possible".
std::vector<std::uint32_t> cpus_that_are(const std::string& state);

// How many times as fast as `cpu` is now the fastest CPU can be, in per cent. `folder` has the CPUs' folders.
std::uint64_t speed_headroom_percent(std::uint32_t cpu, const std::string& folder = "/sys/devices/system/cpu");

// A CPU's time online. The kernel drops a CPU's perf events for good when that ends (__perf_event_exit_context), as it
// does on all but one CPU in each suspend, and it may be back before we look.
class OnlineSpell {
 public:
  explicit OnlineSpell(std::uint32_t cpu);
  bool is_over() const;

 private:
  std::uint32_t cpu_;
  File topology_;
};

}  // namespace sonde
