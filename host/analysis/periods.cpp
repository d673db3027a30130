#include "host/analysis/periods.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"
#include "common/pmu/spec.hpp"

namespace sonde {

// A name is EVENT[:MODIFIERS], PMU/EVENT[,TERMS]/[MODIFIERS] or EVENT/TERMS/.
bool Periods::weigh_samples_of(std::string_view counter_name) const {
  constexpr std::array timers{"cycles", "cpu-cycles", "cpu_cycles", "cpu-clock", "task-clock"};
  while (!counter_name.empty()) {
    auto part = take_until(counter_name, '/');
    part = part.substr(0, part.find_first_of(":,"));
    if (std::ranges::any_of(timers, [&](const char* timer) { return same_name(timer, part); })) return false;
  }
  return vary_;
}

}  // namespace sonde
