#include "common/base/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>

#include "common/base/error.hpp"

namespace sonde {
namespace {

template <class Call>
std::optional<std::size_t> unless_interrupted(Call call) {
  for (;;) {
    const ssize_t result = call();
    if (result >= 0) return static_cast<std::size_t>(result);
    if (errno != EINTR) return std::nullopt;
  }
}

// Repeats `read(done)` until `size` bytes are read or the file ends.
template <class Read>
std::optional<std::size_t> until_full(std::size_t size, Read read) {
  std::size_t done = 0;
  while (done < size) {
    const auto count = read(done);
    if (!count) return std::nullopt;
    if (*count == 0) break;
    done += *count;
  }
  return done;
}

bool try_sync_path(const std::string& path) {
  const File file = File::try_open(path, O_RDONLY);
  return file && (::fsync(file.descriptor()) == 0 || errno == EINVAL);
}

}  // namespace

File& File::operator=(File&& other) noexcept {
  const File old{std::exchange(descriptor_, other.release())};
  return *this;
}

File::~File() {
  const int earlier_error = errno;
  if (descriptor_ >= 0) ::close(descriptor_);
  errno = earlier_error;
}

File File::try_open(const std::string& path, int flags, unsigned mode) {
  return File{::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode)};
}

File File::open(const std::string& path, int flags, unsigned mode) {
  File file = try_open(path, flags, mode);
  const int error = errno;
  if (!file) throw system_failure("open " + path, error);
  return file;
}

std::optional<std::size_t> File::read_some(std::span<std::uint8_t> into) const {
  return unless_interrupted([&] { return ::read(descriptor_, into.data(), into.size()); });
}

std::optional<std::size_t> File::read_fully(std::span<std::uint8_t> into) const {
  return until_full(into.size(), [&](std::size_t done) { return read_some(into.subspan(done)); });
}

std::optional<std::size_t> File::read_at(std::uint64_t offset, std::span<std::uint8_t> into) const {
  if (offset > std::uint64_t{std::numeric_limits<off_t>::max()} - into.size()) return 0;
  return until_full(into.size(), [&](std::size_t done) {
    return unless_interrupted(
        [&] { return ::pread(descriptor_, &into[done], into.size() - done, static_cast<off_t>(offset + done)); });
  });
}

std::optional<std::string> File::read_to_end() const {
  std::string text;
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): most files are a line long.
  std::array<std::uint8_t, 4096> chunk;
  for (;;) {
    const auto count = read_some(chunk);
    if (!count) return std::nullopt;
    if (*count == 0) return text;
    text.append(as_text(ByteView{chunk}.first(*count)));
  }
}

bool File::write_all(ByteView bytes) const {
  while (!bytes.empty()) {
    const auto count = unless_interrupted([&] { return ::write(descriptor_, bytes.data(), bytes.size()); });
    if (!count) return false;
    bytes = bytes.subspan(*count);
  }
  return true;
}

std::optional<std::string> read_file(const std::string& path) {
  const File file = File::try_open(path, O_RDONLY);
  return file ? file.read_to_end() : std::nullopt;
}

// Not access(), which sets aside the capabilities of every user but root.
bool path_exists(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0;
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  if (DIR* folder = ::opendir(path.c_str())) {
    while (const dirent* entry = ::readdir(folder)) {
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
    }
    ::closedir(folder);
  }
  std::ranges::sort(names);
  return names;
}

void sync_path(const std::string& path) {
  if (try_sync_path(path)) return;
  const int error = errno;
  throw system_failure("sync " + path, error);
}

void try_sync_name(const std::string& path) { try_sync_path(path.substr(0, path.rfind('/') + 1) + '.'); }

std::uint64_t raise_open_file_limit() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const rlimit raised{files.rlim_max, files.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? files.rlim_max : files.rlim_cur;
}

}  // namespace sonde
