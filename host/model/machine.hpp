#pragma once

#include <deque>
#include <set>
#include <string>
#include <unordered_map>

#include "host/model/maps.hpp"
#include "host/model/record.hpp"

namespace sonde {

// Who a record is about, as far as is known. `comm` lasts until the machine's next apply().
struct Task {
  std::optional<std::int32_t> pid;
  std::optional<std::int32_t> tid;
  std::optional<std::string_view> comm;

  // What --pid selects.
  bool has_id(std::int32_t id) const { return pid == id || tid == id; }
};

// A scan of no process says that the kernel's modules have changed.
inline Record module_change(std::uint64_t time_ns) { return {time_ns, {}, {}, {}, ProcessScanned{}}; }
inline bool is_module_change(const Record& record) {
  return std::holds_alternative<ProcessScanned>(record.body) && !record.pid;
}

// The device's threads, processes and maps at the time of the last record applied.
class Machine {
 public:
  // A thread runs on in the kernel after its exit record, so it is remembered for a while, within a bound.
  static constexpr std::uint64_t exit_grace_ns = 10'000'000'000;
  static constexpr std::size_t most_exited_threads = 16384;

  // Takes every record, in time order.
  void apply(const Record& record);

  Task task_of(const Record& record) const { return task_of(record.pid, record.tid); }
  Task task_of(std::optional<std::int32_t> pid, std::optional<std::int32_t> tid) const;

  // Null if the process is unknown. Lasts until the next apply().
  const AddressSpace* maps_of(std::optional<std::int32_t> pid) const;
  // The time of the fork or exec that gave the process its address space. 0 if that is not in the input.
  std::uint64_t began_ns(std::int32_t pid) const;
  const AddressSpace& kernel_maps() const { return kernel_maps_; }
  // How often the kernel's modules have changed, as KernelSymbols counts it. Their maps stay until others replace them.
  std::uint32_t module_era() const { return module_era_; }
  const FileTable& files() const { return files_; }
  // What the latest map record made, even if it was empty or had no process to go to.
  const Mapping& last_mapping() const { return last_mapping_; }

  // The threads that have not exited, in order.
  std::vector<std::int32_t> living_tids() const;
  bool has_exited(std::int32_t tid) const;

  std::size_t thread_count() const { return threads_.size(); }
  std::size_t process_count() const { return processes_.size(); }

 private:
  struct Thread {
    std::optional<std::int32_t> pid;
    std::optional<std::string> name;
    std::optional<std::uint64_t> exited_ns;
  };
  struct Process {
    AddressSpace maps;
    std::set<std::int32_t> tids;  // It lasts as long as any of them: the leader may be the first to go.
    std::uint64_t began_ns = 0;
  };
  struct Exit {
    std::int32_t tid = 0;
    std::uint64_t time_ns = 0;
  };

  Thread& thread_for(std::optional<std::int32_t> pid, std::int32_t tid);
  void add_map(const Record& record, const MapAdded& map);
  void fork(const Record& record, std::int32_t tid, const ThreadForked& forked);
  void start_afresh(std::int32_t pid, std::int32_t only_tid, AddressSpace maps, std::uint64_t time_ns);
  void mark_exited(std::int32_t tid, std::uint64_t time_ns);
  void forget_old_exits(std::uint64_t now_ns);
  void forget(std::int32_t tid);

  std::unordered_map<std::int32_t, Thread> threads_;
  std::unordered_map<std::int32_t, Process> processes_;
  std::deque<Exit> exits_;
  AddressSpace kernel_maps_;
  FileTable files_;
  Mapping last_mapping_;
  std::uint64_t maps_seen_ = 0;
  std::uint32_t module_era_ = 0;
};

}  // namespace sonde
