#pragma once

#include <sys/stat.h>

#include <array>
#include <map>
#include <tuple>

#include "common/abi/perf_record.hpp"
#include "common/wire/messages.hpp"
#include "daemon/sources/kept_files.hpp"

namespace sonde {

// Copies the kernel's vdso out of the first process that shows it. A 64-bit kernel has another for 32-bit programs.
class VdsoImages {
 public:
  // `task` has `map`, which may be any.
  void observe(std::int32_t task, const wire::Mapping& map);
  const std::vector<wire::Image>& found() const { return found_; }

 private:
  std::array<bool, 2> known_{};  // Narrow, and wide.
  std::vector<wire::Image> found_;
};

// Finds the build ID of a mapped file. Never that of another file which has since taken its name or its inode.
class BuildIds {
 public:
  // `task` had `map` at `time_ns`. Empty if that cannot be known any more, or the file has none.
  Bytes find(std::int32_t task, const wire::Mapping& map, std::uint64_t time_ns);

  // An ELF file without a build ID then gets a FileIdentity, with its stamp.
  bool stamps = false;
  // Where present, these are shown each map that passes.
  KeptFiles* files = nullptr;
  std::optional<VdsoImages> vdso;

 private:
  Bytes read_cached(const std::string& path, const struct stat& status, const std::string& link);

  using Version = std::tuple<std::uint64_t, std::uint64_t, std::int64_t, std::int64_t>;  // Device, inode, ctime, size.
  std::map<Version, Bytes> known_;
};

// The thread and the map of one of this kernel's MMAP or MMAP2 records. Nothing for any other, or for a map of data.
std::optional<std::pair<std::int32_t, wire::Mapping>> read_code_map(const PerfRecord& record);

// The link in /proc that leads to the very file that is mapped.
std::string map_files_link(std::int32_t task, const wire::Mapping& map);

}  // namespace sonde
