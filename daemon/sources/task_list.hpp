#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sonde {

// The numbered entries of a folder of /proc, in rising order.
std::vector<std::int32_t> ids_in(const std::string& folder);

// The threads whose work is ours, and so is left out of a trace.
std::vector<std::int32_t> own_threads();
// For --stdio: from now on they include the ssh or adb server that started us, which passes on all that we send.
void own_the_carrier();

// If so, /proc and perf number tasks in our namespace, and ftrace in the device's.
bool in_pid_namespace();

// Every thread of these processes and of their descendants, ours aside, in rising order.
std::vector<std::int32_t> family_threads(const std::vector<std::int32_t>& pids);

// A list such as "0-2,5", as in /sys/devices/system/cpu/online.
std::vector<std::uint32_t> parse_cpu_list(std::string_view text);
// `state` is "online", "present" or "possible".
std::vector<std::uint32_t> cpus_that_are(const std::string& state);

}  // namespace sonde
