#include "daemon/sources/tracefs.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include <cerrno>
#include <thread>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "daemon/sources/line_reader.hpp"

namespace sonde {
namespace {

bool write_control(const std::string& path, int flags, std::string_view text) {
  const File file = File::try_open(path, O_WRONLY | flags);
  return file && file.write_all(as_bytes(text));
}

std::vector<std::string> mounted_tracefs_paths(const std::string& root) {
  std::vector<std::string> paths;
  const auto mounts = read_file(root + "/proc/mounts").value_or("");
  for (std::string_view rest = mounts; !rest.empty();) {
    auto line = take_until(rest, '\n');
    take_word(line);
    const std::string path{take_word(line)};
    const auto type = take_word(line);
    if (type == "tracefs") paths.push_back(path);
    if (type == "debugfs") paths.push_back(path + "/tracing");
  }
  return paths;
}

// Throws if it is there, but not for us.
bool is_tracefs(const std::string& root, const std::string& path) {
  if (File::try_open((root + path).append("/tracing_on"), O_WRONLY)) return true;
  const int error = errno;
  if (error == EROFS) throw SetupError{path + " is read-only", "remount it with: mount -o remount,rw " + path};
  if (error == EACCES) throw SetupError{"no permission to use " + path, "run sonded as root"};
  if (error == EPERM) throw SetupError{"the kernel forbids tracing", "boot it without lockdown=confidentiality"};
  return false;
}

std::optional<TraceFolder> mounted_tracefs(const std::string& root) {
  for (const char* path : {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"}) {
    if (is_tracefs(root, path)) return TraceFolder{root + path};
  }
  for (const auto& path : mounted_tracefs_paths(root)) {
    if (is_tracefs(root, path)) return TraceFolder{root + path};
  }
  return std::nullopt;
}

// A thread takes a mount namespace of its own, which ends with it. The open folder keeps the file system, which is then
// mounted nowhere. Unlike fsmount, this works on every kernel, and our other threads go on seeing the device's mounts.
// /proc is a mount point that every device has. Empty if the kernel lacks the type, or does not let us.
File mount_unseen(const char* type, const char* folder) {
  File top;
  std::thread{[&] {
    if (::unshare(CLONE_NEWNS) == 0 && ::mount("none", "/proc", nullptr, MS_PRIVATE, nullptr) == 0 &&
        ::mount(type, "/proc", type, MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) == 0)
      top = File::try_open(folder, O_RDONLY | O_DIRECTORY);
  }}.join();
  return top;
}

constexpr std::string_view own_files = "/proc/self/fd/";

bool is_debugfs_mounted(const std::string& root) {
  return lists_name(read_file(root + "/proc/mounts").value_or(""), "debugfs");
}

SetupError no_ftrace() {
  return {"this kernel has no ftrace", "build it with CONFIG_FTRACE=y and CONFIG_ENABLE_DEFAULT_TRACERS=y"};
}

// Before Linux 4.1, the folder is a part of debugfs.
SetupError tracefs_missing(const std::string& root) {
  const auto known = read_file(root + "/proc/filesystems").value_or("tracefs");
  if (lists_name(known, "tracefs")) {
    return {"no tracefs at /sys/kernel/tracing, and sonded may not mount one",
            "mount it with: mount -t tracefs nodev /sys/kernel/tracing"};
  }
  if (lists_name(known, "debugfs") && !is_debugfs_mounted(root)) {
    return {"this kernel has no tracefs, and debugfs is not mounted",
            "mount it with: mount -t debugfs nodev /sys/kernel/debug"};
  }
  return no_ftrace();
}

}  // namespace

bool TraceFolder::has(std::string_view file) const { return path_exists(path(file)); }

std::optional<std::string> TraceFolder::try_read(std::string_view file) const { return read_file(path(file)); }

std::string TraceFolder::read(std::string_view file) const {
  auto text = try_read(file);
  const int error = errno;
  if (!text) throw system_failure("read " + path(file), error);
  return std::move(*text);
}

bool TraceFolder::try_write(std::string_view file, std::string_view text) const {
  return write_control(path(file), O_TRUNC, text);
}

bool TraceFolder::try_append(std::string_view file, std::string_view text) const {
  return write_control(path(file), O_APPEND, text);
}

void TraceFolder::write(std::string_view file, std::string_view text) const {
  if (try_write(file, text)) return;
  const int error = errno;
  const auto action = "write '" + std::string{trim(text)} + "' to " + path(file);
  if (error == EBUSY) throw SetupError{"cannot " + action + ": another program is reading that buffer", "stop it"};
  if (error == EINVAL) throw SetupError{"cannot " + action + ": this kernel does not offer it", "use a newer kernel"};
  throw system_failure(action, error);
}

// Before Linux 4.8, set_ftrace_pid takes one number a write, and refuses a thread that has gone.
bool TraceFolder::try_write_lines(std::string_view file, std::string_view lines) const {
  if (try_write(file, lines)) return true;
  if (errno != EINVAL || !try_write(file, "")) return false;
  bool any = false;
  while (!lines.empty()) any = try_append(file, std::string{take_until(lines, '\n')} + '\n') || any;
  return any;
}

TraceFolder find_tracefs_under(const std::string& root) {
  if (auto top = mounted_tracefs(root)) return std::move(*top);
  throw tracefs_missing(root);
}

TraceFolder find_tracefs() {
  if (auto top = mounted_tracefs("")) return std::move(*top);
  static File own;
  if (!own) own = mount_unseen("tracefs", "/proc");
  // On older kernels, another mount would reset the owner and mode of one that is there.
  if (!own && !is_debugfs_mounted("") && mount_unseen("debugfs", "/proc")) {
    own = mount_unseen("debugfs", "/proc/tracing");
    if (!own) throw no_ftrace();
  }
  if (!own) throw tracefs_missing("");
  auto path = std::string{own_files} + std::to_string(own.descriptor());
  if (is_tracefs("", path)) return TraceFolder{std::move(path)};
  // A kernel that is locked down from its start leaves the folder empty (tracing_init_dentry).
  throw SetupError{"the kernel's tracefs is empty", "boot it without lockdown=confidentiality"};
}

bool is_mounted_for_all(const TraceFolder& top) { return !top.path().starts_with(own_files); }

bool lists_name(std::string_view text, std::string_view name) {
  for (auto word = take_word(text); !word.empty(); word = take_word(text)) {
    if (word == name || (word.starts_with('[') && word.substr(1, word.size() - 2) == name)) return true;
  }
  return false;
}

PageLayout checked_page_layout(std::string_view header_page) {
  const auto layout = parse_header_page(header_page);
  if (!layout || layout->header_size != 8 + static_cast<std::uint32_t>(layout->word_size) ||
      layout->page_size == layout->header_size) {
    throw SetupError{"events/header_page describes pages of an unknown layout", "report it with a copy of that file"};
  }
  return *layout;
}

std::optional<std::uint64_t> ring_statistic(std::string_view stats, std::string_view name, WordSize word_size) {
  // Printed as signed, so a 32-bit kernel's counters turn negative at 2^31 (tracing_stats_read).
  const auto value = parse_number<std::int64_t>(value_in(stats, name));
  if (!value) return std::nullopt;
  return static_cast<std::uint64_t>(*value) & (word_size == WordSize::bits32 ? UINT32_MAX : UINT64_MAX);
}

// "now ts: SECONDS.MICROSECONDS"
std::optional<std::int64_t> ring_time_ns(std::string_view stats) {
  auto text = value_in(stats, "now ts");
  const auto seconds = parse_number<std::uint32_t>(take_until(text, '.'));
  const auto microseconds = parse_number<std::uint32_t>(text);
  if (!seconds || !microseconds) return std::nullopt;
  return std::int64_t{*seconds} * 1'000'000'000 + std::int64_t{*microseconds} * 1000;
}

}  // namespace sonde
