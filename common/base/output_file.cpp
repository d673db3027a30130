#include "common/base/output_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include "common/base/error.hpp"

namespace sonde {
namespace {

std::string part_name(const std::string& path, int attempt) {
  return path + ".part" + (attempt == 1 ? "" : std::to_string(attempt));
}

// Pipes and devices cannot sync.
void sync(const File& file, const std::string& path) {
  if (::fdatasync(file.descriptor()) == 0 || errno == EINVAL || errno == EROFS) return;
  const int error = errno;
  throw system_failure("write " + path, error);
}

}  // namespace

OutputFile::OutputFile(const std::string& path) : path_{path}, current_path_{path} {
  if (path.empty()) throw UsageError{"the output's name is empty", "name a file"};
  if (path == "-") {
    if (::isatty(STDOUT_FILENO) != 0) throw UsageError{"a recording is not text", "name a file, or pipe it"};
    *file_ = File{::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)};
    return;
  }
  struct stat status {};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    *file_ = File::open(path, O_WRONLY);
    return;
  }
  if (exists && ::access(path.c_str(), W_OK) != 0) throw system_failure("replace " + path, EACCES);
  if (exists && ::lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode)) {
    const std::unique_ptr<char, decltype(&std::free)> target{::realpath(path.c_str(), nullptr), std::free};
    if (target) path_ = target.get();
  }
  // An earlier PATH.part may be all that is left of a recording.
  for (int attempt = 1; !*file_; ++attempt) {
    current_path_ = part_name(path_, attempt);
    *file_ = File::try_open(current_path_, O_WRONLY | O_CREAT | O_EXCL, 0600);
    const int error = errno;
    if (!*file_ && error != EEXIST) throw system_failure("create " + path, error);
  }
  ::flock(file_->descriptor(), LOCK_EX | LOCK_NB);
}

OutputFile::OutputFile(std::string path, const std::string& left_at)
    : path_{std::move(path)}, current_path_{left_at}, kept_{true} {
  *file_ = File::open(left_at, O_WRONLY | O_NONBLOCK);
  if (!is_plain_file()) throw SetupError{left_at + " is not a plain file", "name the recording"};
  if (::flock(file_->descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw SetupError{"another sonde is writing " + left_at, "stop it first"};
  }
}

OutputFile::~OutputFile() {
  ::flock(file_->descriptor(), LOCK_UN);
  if (!kept_ && current_path_ != path_) ::unlink(current_path_.c_str());
}

void OutputFile::write(ByteView bytes) {
  if (file_->write_all(bytes)) return;
  const int error = errno;
  throw system_failure("write " + current_path_, error);
}

void OutputFile::cut(std::uint64_t size) {
  const auto offset = static_cast<off_t>(size);
  if (::ftruncate(file_->descriptor(), offset) == 0 && ::lseek(file_->descriptor(), offset, SEEK_SET) == offset) return;
  const int error = errno;
  throw system_failure("write " + current_path_, error);
}

std::function<void()> OutputFile::sync_task() {
  return [file = file_, path = current_path_, with_name = !std::exchange(name_is_synced_, true)] {
    sync(*file, path);
    if (with_name) try_sync_name(path);
  };
}

bool OutputFile::is_plain_file() const {
  struct stat status {};
  return path_ != "-" && ::fstat(file_->descriptor(), &status) == 0 && S_ISREG(status.st_mode);
}

void OutputFile::keep() {
  kept_ = true;
  struct stat status {};
  if (::stat(path_.c_str(), &status) != 0 || status.st_size == 0) move_into_place();
}

void OutputFile::commit() {
  kept_ = true;
  sync(*file_, current_path_);  // Or a power cut could leave neither the old content nor the new.
  move_into_place();
  if (!name_is_synced_) try_sync_name(path_);
}

void OutputFile::move_into_place() {
  if (current_path_ == path_) return;
  if (std::rename(current_path_.c_str(), path_.c_str()) != 0) {
    const int error = errno;
    throw system_failure("rename " + current_path_ + " to " + path_, error);
  }
  current_path_ = path_;
  name_is_synced_ = false;
}

std::string latest_output_for(const std::string& path) {
  const auto changed = [](const std::string& name) {
    struct stat status {};
    return std::tuple{::stat(name.c_str(), &status) == 0, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  };
  auto latest = path;
  for (int attempt = 1; path_exists(part_name(path, attempt)); ++attempt) {
    if (changed(part_name(path, attempt)) >= changed(latest)) latest = part_name(path, attempt);
  }
  return latest;
}

}  // namespace sonde
