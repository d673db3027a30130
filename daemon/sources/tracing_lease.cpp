#include "daemon/sources/tracing_lease.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "daemon/sources/kprobes.hpp"

namespace sonde {
namespace {

constexpr std::string_view marker_triggers = "events/ftrace/print/trigger";
// Always true. It tells our trigger from one that someone else has set.
constexpr std::string_view own_condition = "common_pid != -7447";

// The one part of /run that systemd/sonded.service may write.
constexpr const char* run_folder = "/run/sonde";

}  // namespace

TracingLease::TracingLease(const Notify& notify)
    : TracingLease{find_tracefs(), {run_folder, "/run", "/dev/shm", "/tmp"}, notify} {
  ::mkdir(run_folder, 0700);
}

TracingLease::TracingLease(TraceFolder top, std::vector<std::string> settings_folders, const Notify& notify)
    : top_{std::move(top)},
      lock_{File::open(top_.path(), O_RDONLY | O_DIRECTORY)},
      top_settings_{top_, std::move(settings_folders)} {
  // The lock is on tracefs itself: it needs no writable disk, and it dies with its holder.
  if (::flock(lock_.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    throw SetupError{"another sonded is recording on this device", "wait for it, or stop it"};
  }
  if (clear()) notify("cleared the tracing state that a killed sonded had left");
}

std::optional<TraceFolder> TracingLease::create_instance(std::string_view name) const {
  const auto path = instance_path(name);
  if (::mkdir(path.c_str(), 0750) == 0) {
    if (path_exists(path + "/options/overwrite")) return TraceFolder{path};
    // From Linux 3.10 to 4.3 all buffers have one set of options, so ours would change another tracer's.
    ::rmdir(path.c_str());
    return std::nullopt;
  }
  const int error = errno;
  if (error == ENOENT) return std::nullopt;
  if (error == EEXIST) throw SetupError{"another program has files open in " + path, "close them"};
  throw system_failure("create the ftrace instance " + path, error);
}

void TracingLease::remove_instance() const { ::rmdir(instance_path(own_name).c_str()); }

void TracingLease::add_marker_trigger(const std::string& filter) const {
  const auto condition = std::string{own_condition} + (filter.empty() ? "" : " && (" + filter + ')');
  if (top_.try_append(marker_triggers, "stacktrace if " + condition)) return;
  const int error = errno;
  if (error == ENOENT) throw SetupError{"this kernel has no triggers on markers", "use Linux 4.18 or later"};
  if (error == EEXIST) {
    throw SetupError{"another program has a stacktrace trigger in " + top_.path(marker_triggers), "remove it"};
  }
  throw SetupError{"the kernel refuses the filter '" + filter + "' for markers: " + error_text(error),
                   "match their text with: buf ~ \"TEXT*\""};
}

// A probe cannot go while a buffer uses it.
bool TracingLease::clear() {
  const bool had_instance = ::rmdir(instance_path(own_name).c_str()) == 0;
  ::rmdir(instance_path(triggers_name).c_str());
  if (top_.try_read(marker_triggers).value_or("").find(own_condition) != std::string::npos)
    top_.try_append(marker_triggers, "!stacktrace");
  const bool had_settings = top_settings_.restore();
  remove_kprobes(top_, trial_name);
  return remove_kprobes(top_, own_name) || had_instance || had_settings;
}

}  // namespace sonde
