#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sonde {

// The numbered entries of a folder of /proc, in rising order.
std::vector<std::int32_t> ids_in(const std::string& folder);
// In /proc/PID/task, at a fraction of that cost. 0 if the process has gone.
std::size_t thread_count(const std::string& folder);

// As the lists of threads in tracefs take them.
std::string id_lines(const std::vector<std::int32_t>& ids);

// The daemon's threads, but for the main one.
std::vector<std::int32_t> helper_threads();
// The threads whose work is ours, but for `others`, as ftrace numbers them. None in a pid namespace, where our IDs
// would name others.
std::vector<std::int32_t> own_threads_but(const std::vector<std::int32_t>& others);
// For --stdio: from now on they include the ssh or adb server that started us, which passes on all that we send.
void own_the_carrier();

// If so, /proc and perf number tasks in our namespace, and ftrace in the device's.
bool in_pid_namespace();

// Every thread of these processes and of their descendants, ours aside, in rising order.
std::vector<std::int32_t> family_threads(const std::vector<std::int32_t>& pids);

}  // namespace sonde
