#include "daemon/serve/check.hpp"

#include <algorithm>
#include <cstdio>

#include "common/base/text.hpp"
#include "daemon/sources/description.hpp"
#include "daemon/sources/perf/perf_event.hpp"

namespace sonde {

KernelAccess KernelAccess::of_this_device() { return {"", kernel_arch(), sonde::find_tracefs, try_perf_event}; }

bool can_record(const std::vector<Finding>& findings) {
  return std::ranges::all_of(findings, [](const auto& finding) { return finding.offered || !finding.essential; });
}

std::string check_report(const std::vector<Finding>& findings) {
  std::string text;
  for (const auto& finding : findings) {
    text.append(finding.offered ? "yes  " : "NO   ").append(finding.subject).append("\n");
    if (finding.offered) continue;
    text.append("       cost: ").append(finding.cost).append("\n");
    text.append("       fix:  ").append(printable(finding.remedy)).append("\n");
  }
  return text;
}

void run_check() {
  const auto findings = check_kernel(KernelAccess::of_this_device());
  std::fputs(check_report(findings).c_str(), stdout);
  std::fflush(stdout);
  if (!can_record(findings)) throw SetupError{"this device cannot record", "mend what costs every recording, above"};
  std::puts("This device can record.");
}

}  // namespace sonde
