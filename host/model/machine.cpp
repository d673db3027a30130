#include "host/model/machine.hpp"

#include <algorithm>

namespace sonde {
namespace {

// perf gives -1 for a task that has already been reaped (kernel/events/core.c perf_event_pid_type).
std::optional<std::int32_t> valid_id(std::optional<std::int32_t> id) { return id >= 0 ? id : std::nullopt; }

// The thread that a record is about. A record for a whole process stands for its leader.
std::optional<std::int32_t> subject_of(const Record& record) {
  return valid_id(record.tid) ? record.tid : valid_id(record.pid);
}

}  // namespace

void Machine::apply(const Record& record) {
  if (!exits_.empty()) forget_old_exits(record.time_ns);
  if (std::holds_alternative<TraceEvent>(record.body) || std::holds_alternative<Loss>(record.body)) return;
  if (const auto* map = std::get_if<MapAdded>(&record.body)) return add_map(record, *map);
  if (is_module_change(record)) ++module_era_;

  const auto pid = valid_id(record.pid);
  const auto tid = subject_of(record);
  if (!tid) return;
  if (const auto* forked = std::get_if<ThreadForked>(&record.body)) return fork(record, *tid, *forked);

  Thread& thread = thread_for(pid, *tid);
  if (const auto* named = std::get_if<ThreadNamed>(&record.body)) {
    thread.name = named->name;
    // A thread that execs takes over the ID of its leader, whose exit was recorded just before (fs/exec.c de_thread).
    thread.exited_ns.reset();
    if (named->by_exec && thread.pid) start_afresh(*thread.pid, *tid, {}, record.time_ns);
  } else if (std::holds_alternative<ProcessScanned>(record.body)) {
    if (pid) processes_[*pid].maps = {};
  } else if (std::holds_alternative<ThreadExited>(record.body)) {
    mark_exited(*tid, record.time_ns);
  }
}

Task Machine::task_of(std::optional<std::int32_t> pid, std::optional<std::int32_t> tid) const {
  Task task{valid_id(pid), valid_id(tid), std::nullopt};
  if (!task.tid) return task;
  if (*task.tid == 0) return {0, 0, "<idle>"};
  const auto found = threads_.find(*task.tid);
  if (found == threads_.end()) return task;
  const Thread& thread = found->second;
  if (task.pid && thread.pid && task.pid != thread.pid) return task;
  if (!task.pid) task.pid = thread.pid;
  if (thread.name) task.comm = *thread.name;
  return task;
}

const AddressSpace* Machine::maps_of(std::optional<std::int32_t> pid) const {
  const auto found = pid ? processes_.find(*pid) : processes_.end();
  return found != processes_.end() ? &found->second.maps : nullptr;
}

std::uint64_t Machine::began_ns(std::int32_t pid) const {
  const auto found = processes_.find(pid);
  return found != processes_.end() ? found->second.began_ns : 0;
}

std::vector<std::int32_t> Machine::living_tids() const {
  std::vector<std::int32_t> tids;
  for (const auto& [tid, thread] : threads_) {
    if (!thread.exited_ns) tids.push_back(tid);
  }
  std::ranges::sort(tids);
  return tids;
}

bool Machine::has_exited(std::int32_t tid) const {
  const auto found = threads_.find(tid);
  return found != threads_.end() && found->second.exited_ns;
}

Machine::Thread& Machine::thread_for(std::optional<std::int32_t> pid, std::int32_t tid) {
  // A thread never changes process, so its ID was reused and the records of that were lost.
  if (const auto old = threads_.find(tid); old != threads_.end() && pid && old->second.pid.value_or(*pid) != *pid) {
    forget(tid);
  }
  Thread& thread = threads_[tid];
  if (pid && !thread.pid) {
    thread.pid = pid;
    processes_[*pid].tids.insert(tid);
  }
  return thread;
}

void Machine::add_map(const Record& record, const MapAdded& map) {
  const auto identity = files_.identify(map);
  last_mapping_ = {map.start, map.end, map.offset, identity.file, identity.name, maps_seen_++};
  if (map.kernel) {
    kernel_maps_.add(last_mapping_);
  } else if (const auto tid = subject_of(record)) {
    if (const auto pid = thread_for(valid_id(record.pid), *tid).pid) processes_[*pid].maps.add(last_mapping_);
  }
}

void Machine::fork(const Record& record, std::int32_t tid, const ThreadForked& forked) {
  const auto pid = valid_id(record.pid);
  if (forked.synthesized) {
    thread_for(pid, tid);
    return;
  }
  const auto parent_name = task_of(forked.parent_pid, forked.parent_tid).comm;
  std::optional<std::string> name;
  // ID 0 is also any task outside the recorder's pid namespace, so it has no name to hand down.
  if (parent_name && forked.parent_tid != 0) name = *parent_name;
  const AddressSpace* parent_maps = maps_of(forked.parent_pid);
  const bool is_process = pid && *pid != forked.parent_pid;
  AddressSpace maps = is_process && parent_maps != nullptr ? *parent_maps : AddressSpace{};

  Thread& thread = thread_for(pid, tid);
  thread.name = std::move(name);
  thread.exited_ns.reset();
  if (is_process) start_afresh(*pid, tid, std::move(maps), record.time_ns);
}

// After an exec, or a fork that reuses the pid, no earlier thread is left, whether or not its exit was recorded.
void Machine::start_afresh(std::int32_t pid, std::int32_t only_tid, AddressSpace maps, std::uint64_t time_ns) {
  Process& process = processes_[pid];
  process.maps = std::move(maps);
  process.began_ns = time_ns;
  for (const auto tid : process.tids) {
    if (tid != only_tid) mark_exited(tid, time_ns);
  }
}

void Machine::mark_exited(std::int32_t tid, std::uint64_t time_ns) {
  Thread& thread = threads_.at(tid);
  if (thread.exited_ns) return;
  thread.exited_ns = time_ns;
  exits_.push_back({tid, time_ns});
}

void Machine::forget_old_exits(std::uint64_t now_ns) {
  while (!exits_.empty()) {
    const Exit oldest = exits_.front();
    const bool is_recent = now_ns < oldest.time_ns || now_ns - oldest.time_ns <= exit_grace_ns;
    if (is_recent && exits_.size() <= most_exited_threads) return;
    exits_.pop_front();
    // The ID may belong to a new thread by now.
    const auto thread = threads_.find(oldest.tid);
    if (thread != threads_.end() && thread->second.exited_ns == oldest.time_ns) forget(oldest.tid);
  }
}

void Machine::forget(std::int32_t tid) {
  if (const auto pid = threads_.at(tid).pid) {
    auto& tids = processes_.at(*pid).tids;
    tids.erase(tid);
    if (tids.empty()) processes_.erase(*pid);
  }
  threads_.erase(tid);
}

}  // namespace sonde
