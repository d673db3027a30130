#pragma once

#include <string>

#include "host/pass/pass.hpp"

namespace sonde {

// Whether what --comm was given stands for this name: as it is, as a shell's glob, or cut as the kernel cuts names.
bool comm_matches(const std::string& pattern, std::string_view name);

// Which samples count. What is not set chooses all.
struct SampleFilter {
  std::optional<std::int32_t> pid;  // A process, or one thread.
  std::optional<std::string> comm;  // Matches the name of the thread, or of its process, at the time of the sample.
  std::optional<std::uint32_t> cpu;
  std::optional<std::string> counter;
  std::optional<std::string> symbol;  // A function anywhere in the stack.
  // Both are included. Of a wait off the CPU, the part between them counts.
  std::uint64_t from_ns = 0;
  std::uint64_t to_ns = UINT64_MAX;

  // By all but `symbol`. A wait that begins before `from_ns` may reach past it, and is chosen.
  // Only `comm` needs the machine, for the names of processes.
  bool chooses(const Record& record, const Sample& sample, const Task& task, const Device& device,
               const Machine* machine = nullptr) const {
    // The idle thread waits for nothing, and each CPU has its own under the one ID.
    if (sample.leaves_cpu ? task.tid.value_or(0) == 0 : record.time_ns < from_ns) return false;
    return record.time_ns <= to_ns && (!pid || task.has_id(*pid)) && (!comm || chooses_name(task, machine)) &&
           (!cpu || record.cpu == cpu) && (!counter || counter_name(device, sample.counter) == *counter);
  }

 private:
  bool chooses_name(const Task& task, const Machine* machine) const;
};

}  // namespace sonde
