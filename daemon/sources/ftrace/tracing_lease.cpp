#include "daemon/sources/ftrace/tracing_lease.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "common/base/text.hpp"
#include "daemon/sources/clock.hpp"

namespace sonde {
namespace {

constexpr std::string_view marker_triggers = "events/ftrace/print/trigger";
// Always true. It tells our trigger from one that someone else has set.
constexpr std::string_view own_condition = "common_pid != -7447";

// The one part of /run that systemd/sonded.service may write.
constexpr const char* run_folder = "/run/sonde";

// Points to `value` until the last copy goes, and then calls `give_back`.
template <class Value>
std::shared_ptr<Value> on_loan(Value* value, std::function<void()> give_back) {
  return {value, [give_back = std::move(give_back)](Value* own) {
            delete own;
            give_back();
          }};
}

// It stays if the service has taken it over meanwhile, or keeps something in it.
void remove_run_folder() {
  struct stat status {};
  if (::stat(run_folder, &status) == 0 && status.st_uid == ::geteuid()) ::rmdir(run_folder);
}

// "sonde", "sonde-2" or "sonde-triggers".
bool is_own_instance(std::string_view name) {
  if (take_until(name, '-') != TracingLease::own_name) return false;
  return name.empty() || name.starts_with("triggers") || parse_number<std::uint16_t>(name);
}

}  // namespace

std::shared_ptr<TracingLease> TracingLease::acquire(const Notify& notify) {
  static std::weak_ptr<TracingLease> held;  // The lock is the whole process's.
  if (auto lease = held.lock()) return lease;
  auto* own = new TracingLease{find_tracefs(), {run_folder, "/run", "/dev/shm", "/tmp", "/var/run", "/dev"}, notify};
  auto lease = on_loan(own, [is_ours = ::mkdir(run_folder, 0700) == 0] {
    if (is_ours) remove_run_folder();
  });
  reset_clock_offset(0);
  held = lease;
  return lease;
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

std::shared_ptr<TopLevelLoan> TracingLease::borrow_top_level(std::string displaced, bool has_only_markers) {
  auto loan = on_loan(new TopLevelLoan{std::move(displaced), has_only_markers}, [this] { top_settings_.restore(); });
  top_settings_.save("tracing_on");  // Saved first, so put back last.
  loan_ = loan;
  return loan;
}

void TracingLease::remove_left_instances() {
  std::erase_if(left_instances_,
                [this](const std::string& path) { return ::rmdir(path.c_str()) == 0 && instances_.erase(path) != 0; });
}

std::shared_ptr<const TraceFolder> TracingLease::create_instance(std::string_view suffix) {
  remove_left_instances();
  const auto first = top_.path("instances/").append(own_name).append(suffix);
  auto path = first;
  for (int number = 2; instances_.contains(path); ++number) path = first + '-' + std::to_string(number);
  if (::mkdir(path.c_str(), 0750) != 0) {
    const int error = errno;
    if (error == ENOENT) return nullptr;
    if (error == EEXIST) throw SetupError{"another program has files open in " + path, "close them"};
    throw system_failure("create the ftrace instance " + path, error);
  }
  instances_.insert(path);
  auto instance = on_loan(new TraceFolder{path}, [this, path] {
    left_instances_.push_back(path);
    remove_left_instances();
  });
  // From Linux 3.10 to 4.3 all buffers have one set of options, so ours would change another tracer's.
  return instance->has("options/overwrite") ? instance : nullptr;
}

std::shared_ptr<const std::vector<std::string>> TracingLease::add_kprobe_event(const std::string& name,
                                                                               std::vector<std::string> lines) {
  if (const auto known = kprobes_.find(name); known != kprobes_.end()) {
    auto event = known->second.lock();
    return *event == lines ? event : nullptr;
  }
  // One that such an instance kept in use would get our lines added to its own.
  const auto full_name = std::string{own_name} + '/' + name;
  remove_left_instances();
  if (top_.has("events/" + full_name)) remove_kprobes(top_, full_name);
  auto event = on_loan(new std::vector{std::move(lines)}, [this, name, full_name] {
    kprobes_.erase(name);
    remove_kprobes(top_, full_name);
  });
  kprobes_[name] = event;
  for (const auto& line : *event) add_kprobe(top_, line);
  return event;
}

std::shared_ptr<const void> TracingLease::add_marker_trigger(const std::string& filter) const {
  const auto condition = std::string{own_condition} + (filter.empty() ? "" : " && (" + filter + ')');
  if (top_.try_append(marker_triggers, "stacktrace if " + condition))
    return on_loan(new std::string{condition}, [this] { top_.try_append(marker_triggers, "!stacktrace"); });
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
  bool had_instance = false;
  for (const auto& name : list_folder(top_.path("instances"))) {
    if (is_own_instance(name) && ::rmdir(top_.path("instances/" + name).c_str()) == 0) had_instance = true;
  }
  if (top_.try_read(marker_triggers).value_or("").find(own_condition) != std::string::npos)
    top_.try_append(marker_triggers, "!stacktrace");
  const bool had_settings = top_settings_.restore();
  return remove_kprobes(top_, std::string{own_name} + '/') || had_instance || had_settings;
}

}  // namespace sonde
