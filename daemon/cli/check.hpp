#pragma once

#include <linux/perf_event.h>

#include <functional>

#include "daemon/sources/tracefs.hpp"

namespace sonde {

// Whether the device offers one thing that we use.
struct Finding {
  std::string subject;
  bool offered = false;
  std::string cost;    // What the user loses without it.
  std::string remedy;  // Names the CONFIG_ option, sysctl, mount or capability.
  bool essential = false;
};

// All that the check asks of a kernel.
struct KernelAccess {
  std::string root;  // Goes before /proc and /sys.
  std::string arch;
  std::function<TraceFolder()> find_tracefs;
  // Opens a perf event for a whole CPU and closes it. Returns 0 or the errno.
  std::function<int(perf_event_attr)> try_event;

  static KernelAccess of_this_device();
};

// Writes nothing and enables nothing, so it is safe beside a recording.
std::vector<Finding> check_kernel(const KernelAccess& kernel);
bool can_record(const std::vector<Finding>& findings);
std::string check_report(const std::vector<Finding>& findings);

// `sonded --check`. Throws, after the report, if nothing can be recorded.
void run_check();

}  // namespace sonde
