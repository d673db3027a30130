#include "daemon/sources/proc/build_ids.hpp"

#include <elf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/sysmacros.h>

#include <charconv>

#include "common/abi/file_identity.hpp"
#include "daemon/sources/clock.hpp"
#include "daemon/sources/elf_build_id.hpp"
#include "daemon/sources/same_file.hpp"

namespace sonde {
namespace {

std::string hex_digits(std::uint64_t value) {
  std::array<char, 16> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr};
}

// Only the span since the mapping counts: a board without a battery boots into a time before its files were made.
bool is_since(const timespec& file_time, std::uint64_t time_ns) {
  const auto now = wall_ns();
  const auto changed = as_ns(file_time);
  return changed <= now && changed > now - static_cast<std::int64_t>(now_ns() - time_ns);
}

}  // namespace

std::optional<std::pair<std::int32_t, wire::Mapping>> read_code_map(const PerfRecord& record) {
  const bool is_map = record.type == PERF_RECORD_MMAP2 || record.type == PERF_RECORD_MMAP;
  if (!is_map || (record.misc & PERF_RECORD_MISC_MMAP_DATA) != 0) return std::nullopt;
  Cursor in{record.body, std::endian::native};
  in.u32();
  const auto tid = in.i32();
  wire::Mapping map;
  map.start = in.u64();
  map.end = map.start + in.u64();
  map.offset = in.u64();
  if (record.type == PERF_RECORD_MMAP2) {
    map.major = in.u32();
    map.minor = in.u32();
    map.inode = in.u64();
    in.take(16);  // Generation, protection and flags.
  }
  map.path = text_before_nul(in.rest());
  return std::pair{tid, std::move(map)};
}

std::string map_files_link(std::int32_t task, const wire::Mapping& map) {
  return "/proc/" + std::to_string(task) + "/map_files/" + hex_digits(map.start) + '-' + hex_digits(map.end);
}

Bytes BuildIds::find(std::int32_t task, const wire::Mapping& map, std::uint64_t time_ns) {
  if (vdso) vdso->observe(task, map);
  if (!map.path.starts_with('/')) return {};
  struct stat status {};
  // Opening anything but a regular file could block, or act on a device.
  const auto is_the_inode = [&](const std::string& path) {
    return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == map.inode;
  };
  const auto process = "/proc/" + std::to_string(task);
  const auto link = map_files_link(task, map);
  auto path = process + "/root" + map.path;
  // An MMAP record has no inode. A file that is written, or renamed into its place, gets a new ctime.
  if (map.inode == 0) {
    const bool is_file = ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    return is_file && !is_since(status.st_ctim, time_ns) ? read_cached(path, status, link) : Bytes{};
  }
  // These links lead to the file even if it is deleted, but it may have been written over.
  if (is_the_inode(link)) {
    return is_since(status.st_mtim, time_ns) ? Bytes{} : read_cached(link, status, link);
  }
  // The range has been split or the process has gone, so only the name is left. Stacked file systems show another
  // device to stat than to the maps, so the device is compared only outside the process's own view.
  if (!is_the_inode(path)) {
    path = map.path;
    if (!is_the_inode(path) || status.st_dev != makedev(map.major, map.minor)) return {};
  }
  return is_since(status.st_ctim, time_ns) ? Bytes{} : read_cached(path, status, link);
}

Bytes BuildIds::read_cached(const std::string& path, const struct stat& status, const std::string& link) {
  constexpr std::size_t most_known = 1024;
  const auto version_of = [](const struct stat& file) {
    return Version{file.st_dev, file.st_ino, as_ns(file.st_ctim), file.st_size};
  };
  const auto known = known_.find(version_of(status));
  const auto is_wanted = [this](const Bytes& id) {
    return files != nullptr && !id.empty() && !files->is_full() && !files->has(id);
  };
  if (known != known_.end() && !is_wanted(known->second)) return known->second;
  struct stat opened = status;
  File file = open_same_file(path, opened);
  if (!file || version_of(opened) != version_of(status)) return {};
  if (known_.size() == most_known) known_.clear();
  auto& id = known_[version_of(status)] = elf_build_id(file);
  if (id.empty() && stamps && ElfLayout::open(ranges_of(file))) id = FileIdentity{stamp_of(status)}.encode();
  if (files != nullptr && !id.empty()) files->keep(id, std::move(file), link);
  return id;
}

void VdsoImages::observe(std::int32_t task, const wire::Mapping& map) {
  if (map.path != wire::Image::vdso_path || map.end - map.start > wire::Image::largest) return;
  const bool wide = wire::Image::is_wide(map.end);
  if (known_[wide ? 1 : 0]) return;
  const File memory = File::try_open("/proc/" + std::to_string(task) + "/mem", O_RDONLY);
  Bytes bytes(static_cast<std::size_t>(map.end - map.start));
  // The process may have gone, or run another program by now. The next one will do.
  if (!memory || memory.read_at(map.start, bytes) != bytes.size() || bytes.size() < EI_NIDENT) return;
  if (!as_text(bytes).starts_with(ELFMAG) || (bytes[EI_CLASS] == ELFCLASS64) != wide) return;
  auto build_id = elf_build_id(ranges_of(bytes));
  known_[wide ? 1 : 0] = true;
  found_.push_back({wide, std::move(build_id), std::move(bytes)});
}

}  // namespace sonde
