#include "daemon/sources/tracing_lease.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "daemon/sources/kprobes.hpp"

namespace sonde {
namespace {

// The one part of /run that systemd/sonded.service may write.
constexpr const char* run_folder = "/run/sonde";

}  // namespace

TracingLease::TracingLease(const Notify& notify)
    : top_{find_tracefs()},
      lock_{File::open(top_.path(), O_RDONLY | O_DIRECTORY)},
      top_settings_{top_, {run_folder, "/run", "/dev/shm", "/tmp"}} {
  // The lock is on tracefs itself: it needs no writable disk, and it dies with its holder.
  if (::flock(lock_.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    throw SetupError{"another sonded is recording on this device", "wait for it, or stop it"};
  }
  ::mkdir(run_folder, 0700);
  if (clear()) notify("cleared the tracing state that a killed sonded had left");
}

TraceFolder TracingLease::create_instance() const {
  const auto path = instance_path();
  if (::mkdir(path.c_str(), 0750) == 0) return TraceFolder{path};
  const int error = errno;
  if (error == EEXIST) throw SetupError{"another program has files open in " + path, "close them"};
  throw system_failure("create the ftrace instance " + path, error);
}

// A probe cannot go while an instance uses it.
bool TracingLease::clear() {
  const bool had_instance = ::rmdir(instance_path().c_str()) == 0;
  const bool had_probes = remove_kprobes(top_, own_name);
  return top_settings_.restore() || had_instance || had_probes;
}

}  // namespace sonde
