#include "daemon/sources/task_list.hpp"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace sonde {
namespace {

// In "PID (NAME) STATE PARENT ...", the name may hold anything.
std::int32_t parent_of(std::int32_t pid) {
  const auto stat = read_file("/proc/" + std::to_string(pid) + "/stat").value_or("");
  auto rest = std::string_view{stat}.substr(stat.rfind(')') + 1);
  take_word(rest);
  return parse_number<std::int32_t>(take_word(rest)).value_or(0);
}

std::int32_t carrier_pid = 0;  // Set before there are other threads.

}  // namespace

std::vector<std::int32_t> ids_in(const std::string& folder) {
  std::vector<std::int32_t> ids;
  if (DIR* names = ::opendir(folder.c_str())) {
    while (const dirent* entry = ::readdir(names)) {
      if (const auto id = parse_number<std::int32_t>(entry->d_name)) ids.push_back(*id);
    }
    ::closedir(names);
  }
  std::ranges::sort(ids);
  return ids;
}

// It has a link for each (proc_task_getattr).
std::size_t thread_count(const std::string& folder) {
  struct stat status {};
  return ::stat(folder.c_str(), &status) == 0 && status.st_nlink > 2 ? status.st_nlink - 2 : 0;
}

std::vector<std::int32_t> helper_threads() {
  auto threads = ids_in("/proc/self/task");
  std::erase(threads, ::getpid());
  return threads;
}

std::vector<std::int32_t> own_threads_but(const std::vector<std::int32_t>& others) {
  if (in_pid_namespace()) return {};
  auto threads = ids_in("/proc/self/task");
  std::erase_if(threads, [&](auto tid) { return std::ranges::count(others, tid) != 0; });
  if (carrier_pid == 0) return threads;
  for (const auto tid : ids_in("/proc/" + std::to_string(carrier_pid) + "/task")) threads.push_back(tid);
  return threads;
}

std::string id_lines(const std::vector<std::int32_t>& ids) {
  std::string lines;
  for (const auto id : ids) lines.append(std::to_string(id)).append("\n");
  return lines;
}

// The nearest one serves our connection; those above it serve others too.
void own_the_carrier() {
  for (std::int32_t pid = ::getppid(); pid > 1 && carrier_pid == 0; pid = parent_of(pid)) {
    const auto name = read_file("/proc/" + std::to_string(pid) + "/comm").value_or("");
    if (name.starts_with("dropbear") || name.starts_with("sshd") || name == "adbd\n") carrier_pid = pid;
  }
}

bool in_pid_namespace() {
  constexpr std::uint64_t first_namespace = 0xeffffffc;  // PROC_PID_INIT_INO in include/linux/proc_ns.h.
  struct stat status {};
  return ::stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != first_namespace;
}

std::vector<std::int32_t> family_threads(const std::vector<std::int32_t>& pids) {
  std::multimap<std::int32_t, std::int32_t> children;
  for (const auto pid : ids_in("/proc")) children.emplace(parent_of(pid), pid);
  std::set<std::int32_t> threads;
  for (auto pending = pids; !pending.empty();) {
    const auto pid = pending.back();
    pending.pop_back();
    if (pid == ::getpid()) continue;
    for (const auto tid : ids_in("/proc/" + std::to_string(pid) + "/task")) {
      if (!threads.insert(tid).second) continue;
      const auto [first, last] = children.equal_range(tid);
      for (auto child = first; child != last; ++child) pending.push_back(child->second);
    }
  }
  return {threads.begin(), threads.end()};
}

}  // namespace sonde
