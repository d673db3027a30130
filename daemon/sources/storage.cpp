#include "daemon/sources/storage.hpp"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace sonde {
namespace {

constexpr std::uint32_t overlay_magic = 0x794c7630;  // The headers lack it before Linux 4.5.

// An overlay gives the sizes of the file system that takes its writes (ovl_statfs). Its upperdir= would name that only
// as it was when it was mounted, which may have been in an initramfs.
bool has_sizes_of_a_tmpfs(const struct statfs& overlay) {
  const auto mounts = read_file("/proc/mounts").value_or("");
  for (std::string_view rest = mounts; !rest.empty();) {
    auto line = take_until(rest, '\n');
    take_word(line);
    const std::string path{take_word(line)};
    struct statfs other {};
    if (take_word(line) == "tmpfs" && ::statfs(path.c_str(), &other) == 0 && other.f_bsize == overlay.f_bsize &&
        other.f_blocks == overlay.f_blocks && other.f_files == overlay.f_files)
      return true;
  }
  return false;
}

}  // namespace

Storage storage_at(std::string path) {
  struct statfs system {};
  while (::statfs(path.empty() ? "/" : path.c_str(), &system) != 0 && !path.empty() && path != ".") {
    const auto slash = path.rfind('/');
    path = slash == std::string::npos ? "." : path.substr(0, slash);
  }
  const auto type = static_cast<std::uint32_t>(system.f_type);
  const bool read_only = (static_cast<unsigned long>(system.f_flags) & ST_RDONLY) != 0;
  const bool is_ram =
      type == TMPFS_MAGIC || type == RAMFS_MAGIC || (type == overlay_magic && has_sizes_of_a_tmpfs(system));
  // What cannot be written was put there with the image, and comes back with it.
  return {.in_ram = is_ram && !read_only, .read_only = read_only};
}

}  // namespace sonde
