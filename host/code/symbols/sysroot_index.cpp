#include "host/code/symbols/sysroot_index.hpp"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>

#include <fmt/core.h>

#include "common/base/error.hpp"
#include "common/base/status_line.hpp"
#include "host/code/symbols/split_file.hpp"

namespace sonde {
namespace {

bool is_unlikely_name(std::string_view name) {
  static const std::set<std::string_view> endings{"S",    "a",  "c",   "cc",    "cmake", "cmd",  "cpp", "d",    "dts",
                                                  "dtsi", "go", "gz",  "h",     "hpp",   "html", "js",  "json", "lo",
                                                  "m4",   "md", "o",   "patch", "pl",    "pm",   "png", "po",   "py",
                                                  "pyc",  "rs", "rst", "txt",   "xml",   "yaml"};
  const auto dot = name.rfind('.');
  return dot != std::string_view::npos && endings.contains(name.substr(dot + 1));
}

// The kernel's own file systems have no blocks, and reading their files can block or act.
bool holds_real_files(const std::string& path) {
  struct statfs system {};
  if (::statfs(path.c_str(), &system) != 0 || system.f_blocks != 0) return true;
  const auto type = static_cast<std::uint32_t>(system.f_type);
  constexpr std::uint32_t fuse = 0x65735546;
  return type == RAMFS_MAGIC || type == TMPFS_MAGIC || type == V9FS_MAGIC || type == fuse;
}

template <class Places, class Key>
std::vector<HostPlace> places_with(const Places& places, const Key& key) {
  std::vector<HostPlace> found;
  for (auto [each, end] = places.equal_range(key); each != end; ++each) found.push_back(*each->second);
  return found;
}

}  // namespace

std::optional<OpenedElf> open_elf_at(const HostPlace& place) {
  File file = open_inside(place.root, place.path);
  if (!file && errno == ENOENT) return std::nullopt;
  if (!file) return OpenedElf{{}, errno == ENODATA ? "it is empty" : "it cannot be read: " + error_text(errno)};
  auto elf = ElfFile::open(std::move(file));
  if (!elf) return OpenedElf{{}, "it is not ELF"};
  if (elf->is_cut_short()) return OpenedElf{{}, "it is cut short"};
  if (elf->lacks_its_sections()) elf->note_damage("its table of sections is cut off or damaged");
  return OpenedElf{std::move(elf), ""};
}

// Breadth first and in the order of names, so that the result is repeatable and a limit costs the deepest files.
class SysrootIndex::Walk {
 public:
  Walk(SysrootIndex& index, const std::string& root, WalkLimits limits) : index_{index}, root_{root}, limits_{limits} {}

  void run() {
    folders_.push_back({root_, ""});
    while (names_ <= limits_.names && !folders_.empty()) {
      read_folder(folders_.front());
      folders_.pop_front();
    }
    if (names_ > limits_.names) {
      index_.gaps_.push_back(fmt::format(
          "only its first {} files were searched; give the folders in it that hold the debug files", limits_.names));
    }
    if (unreadable_ > 0) {
      index_.gaps_.push_back(fmt::format("{} of its folders could not be searched, such as {}; make them readable",
                                         unreadable_, first_unreadable_));
    }
    if (!first_linked_folder_.empty()) {
      index_.gaps_.push_back(
          fmt::format("the link {} leads out of it to a folder, which was not searched; if that has debug files, give "
                      "it as another --sysroot",
                      first_linked_folder_));
    }
  }

 private:
  void read_folder(const HostPlace& folder) {
    const auto path = folder.host_path() + '/';
    const std::unique_ptr<DIR, int (*)(DIR*)> stream{::opendir(path.c_str()), ::closedir};
    struct stat status {};
    // Unlike fstat, this fails for a folder that may be listed but not entered.
    if (!stream || ::fstatat(::dirfd(stream.get()), ".", &status, 0) != 0) {
      if (errno != ENOENT && unreadable_++ == 0) first_unreadable_ = path + ": " + error_text(errno);
      return;
    }
    if (!is_first_visit(status) || !is_on_real_device(status, path)) return;

    std::vector<std::pair<std::string, unsigned char>> entries;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this function's own.
    while (const dirent* entry = ::readdir(stream.get())) {
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      if (++names_ > limits_.names) break;
      entries.emplace_back(name, entry->d_type);
    }
    std::ranges::sort(entries);
    for (const auto& [name, type] : entries) {
      if (progress_.is_due()) progress_.show(fmt::format("searching the sysroot for debug files: {} files", names_));
      if (type == DT_REG && is_unlikely_name(name) && ++unlikely_files_ > limits_.unlikely_files) continue;
      if (::fstatat(::dirfd(stream.get()), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
      HostPlace place{folder.root, folder.path + '/' + name};
      if (S_ISREG(status.st_mode)) {
        read_file_at(::dirfd(stream.get()), name, status, place);
      } else if (S_ISDIR(status.st_mode)) {
        folders_.push_back(std::move(place));
      } else if (S_ISLNK(status.st_mode)) {
        follow_link(place);
      }
    }
  }

  // A link that holds within the sysroot is the device's, and the walk meets its target anyway. Any other may be the
  // user's, or the device's in a partial copy, as /media -> /mnt is. So it is followed only to a file.
  void follow_link(const HostPlace& link) {
    std::error_code error;
    const auto path = link.host_path();
    if (!std::filesystem::read_symlink(path, error).has_parent_path()) return;
    if (resolve_inside(root_, link.path)) return;
    const std::string real = std::filesystem::canonical(path, error);
    struct stat status {};
    if (error || ::stat(real.c_str(), &status) != 0) return;
    if (S_ISREG(status.st_mode) && is_first_visit(status)) read_file_at(AT_FDCWD, real, status, {"/", real}, true);
    if (S_ISDIR(status.st_mode) && first_linked_folder_.empty() && !is_system_folder(real)) first_linked_folder_ = path;
  }

  // As a device's own links lead to, such as /media -> /mnt and /var/lock -> /run/lock.
  static bool is_system_folder(const std::string& path) {
    return path.rfind('/') == 0 || path.starts_with("/run/") || !holds_real_files(path);
  }

  void read_file_at(int folder, const std::string& name, const struct stat& status, const HostPlace& place,
                    bool is_outside = false) {
    if (status.st_size < EI_NIDENT || (!is_outside && status.st_nlink > 1 && !is_first_visit(status))) return;
    if (!is_on_real_device(status, place.host_path())) return;
    File file{::openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
    std::array<std::uint8_t, SELFMAG> magic{};
    const bool is_readable = file && file.read_at(0, magic);
    if (is_readable && as_text(magic) != ELFMAG) return;

    const HostPlace* kept = &index_.places_.emplace_back(place);
    // The name of a file of the host's says nothing, and would only get it refused as another build.
    if (!is_outside) index_.by_name_.emplace(file_name_of(place.path), kept);
    const auto elf = is_readable ? ElfFile::open(std::move(file)) : std::nullopt;
    if (!elf) return;
    ++index_.elf_files_;
    if (Bytes id = elf->build_id(); !id.empty()) {
      index_.by_build_id_.emplace(std::move(id), kept);
    } else if (SplitFile::is_one(*elf)) {
      index_.split_files_.push_back(kept);
    }
  }

  bool is_first_visit(const struct stat& status) { return visited_.emplace(status.st_dev, status.st_ino).second; }

  bool is_on_real_device(const struct stat& status, const std::string& path) {
    const auto known = devices_.try_emplace(status.st_dev);
    if (known.second) known.first->second = holds_real_files(path);
    return known.first->second;
  }

  SysrootIndex& index_;
  std::string root_;
  WalkLimits limits_;
  std::deque<HostPlace> folders_;  // Yet to be read.
  std::set<std::pair<dev_t, ino_t>> visited_;
  std::map<dev_t, bool> devices_;
  std::size_t names_ = 0;
  std::size_t unlikely_files_ = 0;
  std::size_t unreadable_ = 0;
  std::string first_unreadable_;
  std::string first_linked_folder_;
  StatusLine progress_;
};

SysrootIndex::SysrootIndex(const std::string& root, WalkLimits limits) { Walk{*this, root, limits}.run(); }

std::vector<HostPlace> SysrootIndex::with_build_id(const Bytes& id) const { return places_with(by_build_id_, id); }

std::vector<HostPlace> SysrootIndex::named(const std::string& name) const { return places_with(by_name_, name); }

std::vector<HostPlace> SysrootIndex::with_split_unit(std::uint64_t id) const {
  std::call_once(split_files_read_, [&] {
    StatusLine progress;
    std::size_t done = 0;
    for (const HostPlace* place : split_files_) {
      progress.show(fmt::format("reading split DWARF: {} of {} files", done++, split_files_.size()));
      auto opened = open_elf_at(*place);
      if (!opened || !opened->elf) continue;
      for (const auto each : SplitFile{std::move(*opened->elf)}.unit_ids()) by_split_unit_.emplace(each, place);
    }
  });
  return places_with(by_split_unit_, id);
}

const SysrootIndex& SysrootIndexes::of(const std::string& root) {
  const std::scoped_lock lock{mutex_};
  return indexes_.try_emplace(root, root).first->second;
}

void SysrootIndexes::mark_useful(const std::string& root) {
  const std::scoped_lock lock{mutex_};
  useful_.insert(root);
}

void SysrootIndexes::mark_sought(const Bytes& build_id) {
  const std::scoped_lock lock{mutex_};
  sought_.insert(build_id);
}

std::vector<std::string> SysrootIndexes::warnings(const std::string& root, bool with_gaps) {
  const std::scoped_lock lock{mutex_};
  const auto found = indexes_.find(root);
  if (found == indexes_.end()) return {};
  const SysrootIndex& index = found->second;
  const auto is_there = [&](const Bytes& id) { return !index.with_build_id(id).empty(); };
  const bool is_useful = useful_.contains(root) || std::ranges::any_of(sought_, is_there);
  std::vector<std::string> warnings;
  if (!is_useful && index.elf_files() == 0) {
    warnings.push_back(fmt::format(
        "--sysroot {} holds no ELF file; give a folder with the device's programs or their debug files, unpacked",
        root));
  } else if (!is_useful) {
    warnings.push_back(
        fmt::format("--sysroot {} holds no build that was sought (ELF files: {}); give a folder with the files of the "
                    "build that ran",
                    root, index.elf_files()));
  }
  if (is_useful && !with_gaps) return warnings;
  for (const auto& gap : index.gaps()) warnings.push_back(fmt::format("--sysroot {}: {}", root, gap));
  return warnings;
}

}  // namespace sonde
