#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "common/wire/frame.hpp"

// Messages about hardware counters. The device tells what it has, and is asked for counters by number.
namespace sonde::wire {

// Of any payload from a host.
constexpr std::size_t largest_request = 256 * 1024;

struct AskPmus {
  static constexpr auto type = FrameType::ask_pmus;
  void serialize(auto&, std::uint32_t) {}
};

struct PmuFile {
  std::string path;  // "format/event", "events/cpu_cycles", "events/x.scale", "caps/max_precise", "cpus", "cpumask".
  std::string text;  // Trimmed.

  void serialize(auto& archive, std::uint32_t) { archive(path, text); }
};

// A folder of /sys/bus/event_source/devices.
struct PmuFolder {
  std::string name;
  std::uint32_t type = 0;
  std::vector<PmuFile> files;

  void serialize(auto& archive, std::uint32_t) { archive(name, type, files); }
};

struct Pmus {
  static constexpr auto type = FrameType::pmus;
  std::string arch;     // As `uname -m` prints it.
  std::string cpuinfo;  // /proc/cpuinfo, less its lists of flags.
  std::vector<PmuFolder> pmus;

  void serialize(auto& archive, std::uint32_t) { archive(arch, cpuinfo, pmus); }
};

// One perf event to open on each of its CPUs.
struct CounterChoice {
  static constexpr std::size_t most_sampled = 32;
  static constexpr std::size_t most_counted = 1024;
  static constexpr std::uint8_t most_precise = 4;  // As a precision: the highest that the PMU takes.

  std::string name;        // For people: "cycles:u", "armv8_cortex_a53/cycles/".
  std::uint32_t type = 0;  // These four as in perf_event_attr.
  std::uint64_t config = 0;
  std::uint64_t config1 = 0;
  std::uint64_t config2 = 0;
  bool exclude_user = false;
  bool exclude_kernel = false;
  bool exclude_hypervisor = false;
  std::uint8_t precision = 0;
  bool joins_group = false;         // It is on the PMU exactly when the counter before it is.
  bool memory = false;              // Its samples tell the data's address, source and weight.
  bool shared = false;              // Of a package or a device: it cannot sample, or follow a process.
  std::uint64_t period = 0;         // Events between samples. With 0, the request's frequency.
  std::vector<std::uint32_t> cpus;  // Ascending. Empty for all.

  bool runs_on(std::uint32_t cpu) const { return cpus.empty() || std::ranges::binary_search(cpus, cpu); }
  void serialize(auto& archive, std::uint32_t) {
    archive(name, type, config, config1, config2, exclude_user, exclude_kernel, exclude_hypervisor, precision,
            joins_group, memory, shared, period, cpus);
  }
};

// In place of a Request: asks for Counts at once and at each interval, until the duration is over or the host sends
// Stop.
struct CountRequest {
  static constexpr auto type = FrameType::count_request;
  static constexpr std::uint64_t shortest_interval_ns = 10'000'000;
  std::vector<CounterChoice> counters;
  std::vector<std::int32_t> pids;
  std::uint64_t interval_ns = 0;
  std::uint64_t duration_ns = 0;  // 0 for no end.
  bool lenient = false;           // A hardware counter that the kernel refuses only has no readings.

  void serialize(auto& archive, std::uint32_t) { archive(counters, pids, interval_ns, duration_ns, lenient); }
};

// A counter's totals since the start, as the kernel gives them.
struct CounterReading {
  std::uint32_t counter = 0;         // Index into the request's.
  std::optional<std::uint32_t> cpu;  // Nothing for one that follows threads.
  std::uint64_t count = 0;
  std::uint64_t enabled_ns = 0;
  std::uint64_t running_ns = 0;  // Less than enabled_ns if it had to share the PMU.

  void serialize(auto& archive, std::uint32_t) { archive(counter, cpu, count, enabled_ns, running_ns); }
};

struct Counts {
  static constexpr auto type = FrameType::counts;
  std::uint64_t elapsed_ns = 0;
  bool last = false;
  std::vector<CounterReading> readings;  // The same ones, in the same order, each time.
  std::vector<std::string> notices;

  void serialize(auto& archive, std::uint32_t) { archive(elapsed_ns, last, readings, notices); }
};

}  // namespace sonde::wire
