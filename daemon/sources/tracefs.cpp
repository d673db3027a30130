#include "daemon/sources/tracefs.hpp"

#include <fcntl.h>

#include <cerrno>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace sonde {
namespace {

bool write_control(const std::string& path, int flags, std::string_view text) {
  const File file = File::try_open(path, O_WRONLY | flags);
  return file && file.write_all(as_bytes(text));
}

std::vector<std::string> tracefs_candidates() {
  std::vector<std::string> paths{"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
  const auto mounts = read_file("/proc/mounts").value_or("");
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

}  // namespace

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

TraceFolder find_tracefs() {
  for (const auto& path : tracefs_candidates()) {
    if (File::try_open(path + "/tracing_on", O_WRONLY)) return TraceFolder{path};
    const int error = errno;
    if (error == EROFS) throw SetupError{path + " is read-only", "remount it with: mount -o remount,rw " + path};
    if (error == EACCES) throw SetupError{"no permission to use " + path, "run sonded as root"};
    if (error == EPERM) throw SetupError{"the kernel forbids tracing", "boot it without lockdown=confidentiality"};
  }
  if (read_file("/proc/filesystems").value_or("tracefs").find("tracefs") == std::string::npos) {
    throw SetupError{"this kernel has no tracefs", "build it with CONFIG_FTRACE=y and CONFIG_ENABLE_DEFAULT_TRACERS=y"};
  }
  throw SetupError{"no tracefs at /sys/kernel/tracing", "mount it with: mount -t tracefs nodev /sys/kernel/tracing"};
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
  while (!stats.empty()) {
    auto line = take_until(stats, '\n');
    if (take_until(line, ':') != name) continue;
    // Printed as signed, so a 32-bit kernel's counters turn negative at 2^31 (tracing_stats_read).
    const auto value = parse_number<std::int64_t>(trim(line));
    if (!value) break;
    return static_cast<std::uint64_t>(*value) & (word_size == WordSize::bits32 ? UINT32_MAX : UINT64_MAX);
  }
  return std::nullopt;
}

}  // namespace sonde
