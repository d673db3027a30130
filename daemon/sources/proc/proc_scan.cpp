#include "daemon/sources/proc/proc_scan.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include <climits>

#include "common/base/text.hpp"
#include "daemon/sources/clock.hpp"
#include "daemon/sources/task_list.hpp"

namespace sonde {
namespace {

constexpr std::size_t scan_step_size = 32768;  // Of text read, or the like in other work.
constexpr std::size_t cost_of_a_file = 256;

// In maps a newline is written \012, and so is a name that really holds those four characters.
void resolve_escapes(std::int32_t task, wire::Mapping& map) {
  if (map.path.find("\\012") == std::string::npos) return;
  std::string target(PATH_MAX, '\0');
  const auto size = ::readlink(map_files_link(task, map).c_str(), target.data(), target.size());
  if (size > 0) map.path = target.substr(0, static_cast<std::size_t>(size));
}

// As the kernel's own threads, which are most of a small device's. Opening their empty maps costs twice as much.
bool runs_no_program(std::int32_t task) {
  char first = 0;
  return ::readlink(("/proc/" + std::to_string(task) + "/exe").c_str(), &first, 1) < 0 && errno == ENOENT;
}

}  // namespace

std::optional<wire::Mapping> parse_maps_line(std::string_view line) {
  const auto start = parse_number<std::uint64_t>(take_until(line, '-'), 16);
  const auto end = parse_number<std::uint64_t>(take_word(line), 16);
  const auto access = take_word(line);
  const auto offset = parse_number<std::uint64_t>(take_word(line), 16);
  auto device = take_word(line);
  const auto major = parse_number<std::uint32_t>(take_until(device, ':'), 16);
  const auto minor = parse_number<std::uint32_t>(device, 16);
  const auto inode = parse_number<std::uint64_t>(take_word(line));
  if (!start || !end || access.size() != 4 || !offset || !major || !minor || !inode) return std::nullopt;
  const int protection = (access[0] == 'r' ? 1 : 0) | (access[1] == 'w' ? 2 : 0) | (access[2] == 'x' ? 4 : 0);
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  return wire::Mapping{.start = *start,
                       .end = *end,
                       .offset = *offset,
                       .major = *major,
                       .minor = *minor,
                       .inode = *inode,
                       // /proc does not tell it, but it is part of a file's identity, so it must not be left to chance.
                       .generation = 0,
                       .generation_known = false,
                       .protection = static_cast<std::uint8_t>(protection),
                       .shared = access[3] == 's',
                       .build_id = {},
                       .path = std::string{line}};
}

std::optional<wire::Scan> ProcScan::next() {
  wire::Scan scan;
  for (std::size_t work = 0; work < scan_step_size;) {
    if (maps_thread_ == threads_.size() && !begin_next_process()) {
      if (work == 0) return std::nullopt;
      break;
    }
    work += cost_of_a_file + read_threads();
    if (threads_named_ == threads_.size()) work += read_maps();
    if (process_.threads.empty() && process_.maps.empty() && !process_.replaces_maps) continue;
    scan.processes.push_back(std::exchange(process_, {process_.pid, process_.time_ns, false, {}, {}}));
  }
  return scan;
}

bool ProcScan::begin_next_process() {
  // A process may fork and exit before its turn, leaving a child whose maps nothing else would tell. A device that
  // never stops forking must not keep us here.
  constexpr int most_passes = 4;
  if (pids_left_.empty() && passes_ < most_passes) {
    for (const auto pid : ids_in("/proc")) {
      if (listed_.insert(pid).second) pids_left_.push_back(pid);
    }
    passes_ = pids_left_.empty() ? most_passes : passes_ + 1;
  }
  if (pids_left_.empty()) return false;
  // The youngest first: they are the likeliest to go.
  process_ = {pids_left_.back(), now_ns(), false, {}, {}};
  pids_left_.pop_back();
  // A leader that has exited is still counted, so a lone thread is the leader.
  const auto folder = "/proc/" + std::to_string(process_.pid) + "/task";
  threads_ = thread_count(folder) == 1 ? std::vector{process_.pid} : ids_in(folder);
  threads_named_ = maps_thread_ = 0;
  maps_seen_ = false;
  return true;
}

std::size_t ProcScan::read_threads() {
  std::size_t work = 0;
  for (; threads_named_ < threads_.size() && work < scan_step_size; work += cost_of_a_file) {
    const auto tid = threads_[threads_named_++];
    const auto thread = tid == process_.pid ? "" : "/task/" + std::to_string(tid);
    auto name = read_file("/proc/" + std::to_string(process_.pid) + thread + "/comm");
    if (!name || name->empty()) continue;
    name->pop_back();  // Only the last newline is not part of the name.
    process_.threads.push_back({tid, std::move(*name)});
  }
  return work;
}

// The maps of a leader that has exited are empty, so other threads are tried until one has some.
std::size_t ProcScan::read_maps() {
  if (maps_thread_ == threads_.size()) return 0;
  const auto tid = threads_[maps_thread_];
  if (!maps_ && threads_.size() == 1 && runs_no_program(tid)) {
    ++maps_thread_;
    return 0;
  }
  if (!maps_) maps_.emplace("/proc/" + std::to_string(tid) + "/maps");
  const auto lines = maps_->next_lines(scan_step_size);
  if (lines.empty()) {
    maps_.reset();
    maps_thread_ = maps_seen_ ? threads_.size() : maps_thread_ + 1;
    return 0;
  }
  process_.replaces_maps = !std::exchange(maps_seen_, true);
  for (std::string_view rest = lines; !rest.empty();) {
    auto map = parse_maps_line(take_until(rest, '\n'));
    if (!map || (wanted_ == Maps::code && !map->is_executable())) continue;
    resolve_escapes(tid, *map);
    if (map->is_executable()) map->build_id = build_ids_.find(tid, *map, process_.time_ns);
    process_.maps.push_back(std::move(*map));
  }
  return lines.size();
}

}  // namespace sonde
