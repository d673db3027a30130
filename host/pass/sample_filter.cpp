#include "host/pass/sample_filter.hpp"

#include <fnmatch.h>

namespace sonde {

bool comm_matches(const std::string& pattern, std::string_view name) {
  constexpr std::size_t longest_comm = 15;  // TASK_COMM_LEN in include/linux/sched.h, less its zero.
  if (name == pattern || (name.size() == longest_comm && pattern.starts_with(name))) return true;
  return pattern.find_first_of("*?[\\") != std::string::npos &&
         ::fnmatch(pattern.c_str(), std::string{name}.c_str(), 0) == 0;
}

bool SampleFilter::chooses_name(const Task& task, const Machine* machine) const {
  if (task.comm && comm_matches(*comm, *task.comm)) return true;
  if (machine == nullptr || task.pid == task.tid) return false;
  const auto process = machine->task_of(task.pid, task.pid).comm;
  return process && comm_matches(*comm, *process);
}

}  // namespace sonde
