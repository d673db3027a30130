#include "host/remote/file_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "common/base/error.hpp"
#include "host/code/symbols/content_search.hpp"
#include "host/code/symbols/search_paths.hpp"

namespace sonde {
namespace {

constexpr const char* choose_another_cache = "set XDG_CACHE_HOME to another folder";

void create_cache_folder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error && ::access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) throw SetupError{"cannot write in " + folder + ": " + error.message(), choose_another_cache};
}

std::optional<FileContent> known_content(ByteView id) {
  const auto identity = FileIdentity::decode(id);
  return identity && identity->content && identity->content->size != 0 ? identity->content : std::nullopt;
}

}  // namespace

void FileCache::check() const {
  if (root_.empty()) throw SetupError{"there is no folder for fetched files", "set XDG_CACHE_HOME or HOME"};
  create_cache_folder(root_);
}

std::string FileCache::path_of(ByteView id) const {
  if (const auto content = known_content(id)) return root_ + content_path(*content);
  const auto identity = FileIdentity::decode(id);
  return root_ + (identity ? stamp_path(identity->stamp) : build_id_path(id));
}

bool FileCache::has_id(const std::string& path, ByteView id) {
  File file = File::try_open(path, O_RDONLY | O_NONBLOCK);
  const auto elf = file ? ElfFile::open(std::move(file)) : std::nullopt;
  if (!elf) return false;
  if (const auto content = known_content(id)) return content_of(elf->file()) == content;
  return FileIdentity::decode(id) || std::ranges::equal(elf->build_id(), id);
}

bool FileCache::holds(ByteView id) const {
  const auto path = path_of(id);
  if (!has_id(path, id)) return false;
  ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  note_added(id);
  return true;
}

void FileCache::prepare(ByteView id, std::uint64_t size) const {
  const auto folder = std::filesystem::path{path_of(id)}.parent_path().string();
  create_cache_folder(folder);
  std::error_code unknown;
  if (std::filesystem::space(folder, unknown).available >= size + least_free_space || unknown) return;
  throw SetupError{"the disk of " + root_ + " is nearly full", choose_another_cache};
}

// A recording that is read from a pipe tells only the stamp in time.
void FileCache::note_added(ByteView id) const {
  const auto identity = FileIdentity::decode(id);
  const auto content = known_content(id);
  if (!identity || !content) return;
  const std::filesystem::path link = root_ + stamp_path(identity->stamp);
  std::error_code ignored;
  std::filesystem::create_directories(link.parent_path(), ignored);
  std::filesystem::remove(link, ignored);
  std::filesystem::create_symlink(".." + content_path(*content), link, ignored);
}

// Reading a file for a report counts as a use, where the file system notes it.
void FileCache::trim(const Bounds& bounds) const {
  namespace fs = std::filesystem;
  struct Stored {
    std::pair<std::int64_t, std::int64_t> used;
    std::uint64_t size = 0;
    std::string path;
  };
  const auto time_of = [](const timespec& time) { return decltype(Stored::used){time.tv_sec, time.tv_nsec}; };
  std::vector<Stored> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry{root_, fs::directory_options::skip_permission_denied, error};
       !error && entry != fs::recursive_directory_iterator{}; entry.increment(error)) {
    struct stat status {};
    if (::lstat(entry->path().c_str(), &status) != 0 || S_ISDIR(status.st_mode)) continue;
    files.push_back({std::max(time_of(status.st_atim), time_of(status.st_mtim)),
                     static_cast<std::uint64_t>(status.st_size), entry->path().string()});
  }
  std::ranges::sort(files, std::ranges::greater{}, &Stored::used);
  std::uint64_t bytes = 0;
  for (std::size_t count = 0; const auto& file : files) {
    bytes += file.size;
    if (++count > bounds.files || bytes > bounds.bytes) ::unlink(file.path.c_str());
  }
}

}  // namespace sonde
