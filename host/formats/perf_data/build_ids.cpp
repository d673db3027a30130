#include "host/formats/perf_data/build_ids.hpp"

#include <linux/perf_event.h>

#include <algorithm>

namespace sonde {
namespace {

// Before Linux 5.10 an ID was padded with zeros to 20 bytes. Linkers make IDs of 20, 16 and 8.
ByteView without_build_id_padding(ByteView padded) {
  for (const std::size_t size : {0U, 8U, 16U}) {
    if (std::ranges::all_of(padded.subspan(size), [](std::uint8_t byte) { return byte == 0; })) {
      return padded.first(size);
    }
  }
  return padded;
}

// Keeps the first known value. True if `seen` is another.
bool contradicts_first(std::optional<std::uint64_t>& first, std::optional<std::uint64_t> seen) {
  if (!first) first = seen;
  return seen && seen != first;
}

}  // namespace

bool PerfBuildIds::add(const PerfRecord& record) {
  constexpr std::size_t pid_size = 4;
  constexpr std::size_t id_room = 20;
  constexpr std::size_t path_offset = 28;
  constexpr std::uint16_t misc_has_size = 1 << 15;
  if (record.body.size() <= path_offset || paths_.size() == most_paths) return false;
  const auto mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
  if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER) return true;

  const auto room = record.body.subspan(pid_size, id_room);
  const std::size_t stated_size = record.body[pid_size + id_room];
  const auto id =
      (record.misc & misc_has_size) != 0 ? room.first(std::min(stated_size, id_room)) : without_build_id_padding(room);
  if (id.empty()) return true;
  auto name = text_before_nul(record.body.subspan(path_offset));
  // The kernel goes by the path of its vmlinux, if perf found one.
  const bool is_module = name.starts_with('[') || name.find(".ko") != std::string_view::npos;
  if (mode == PERF_RECORD_MISC_KERNEL && !is_module) name = perf_kernel_path;

  Path& path = paths_[std::string{name}];
  if (!path.build_id.empty() && !std::ranges::equal(path.build_id, id)) path.ambiguous = true;
  path.build_id.assign(id.begin(), id.end());
  return true;
}

// Devices are not compared: on overlayfs and btrfs, /proc and the kernel's records give different ones for one file.
void PerfBuildIds::observe(const MapAdded& map) {
  const auto found = paths_.find(map.path);
  if (found == paths_.end()) return;
  Path& path = found->second;
  if (contradicts_first(path.inode, map.inode) || contradicts_first(path.generation, map.generation)) {
    path.ambiguous = has_seen_conflict_ = true;
  }
}

void PerfBuildIds::attach(MapAdded& map, std::optional<WordSize> word_size, ReadStatus& status) {
  if (!map.build_id.empty()) return;
  observe(map);
  // A 32-bit process on a 64-bit kernel has another vDSO under the same name.
  const bool is_compat_vdso =
      map.path == "[vdso]" && word_size == WordSize::bits64 && value_of(map.start) <= UINT32_MAX;
  const auto found = paths_.find(is_compat_vdso ? "[vdso32]" : map.path);
  if (found == paths_.end()) return;
  if (found->second.ambiguous) {
    ++status.irregular["maps left without a build ID, as their path named several files"];
  } else {
    map.build_id = found->second.build_id;
  }
}

}  // namespace sonde
