#include "host/formats/byte_source.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "common/base/error.hpp"
#include "common/base/file.hpp"

namespace sonde {
namespace {

std::size_t copy_from(ByteView bytes, std::uint64_t offset, std::span<std::uint8_t> into) {
  if (offset >= bytes.size()) return 0;
  bytes = bytes.subspan(static_cast<std::size_t>(offset));
  const auto count = std::min(bytes.size(), into.size());
  std::ranges::copy(bytes.first(count), into.begin());
  return count;
}

std::size_t count_or_throw(std::optional<std::size_t> count, const std::string& name) {
  const int error = errno;
  if (!count) throw system_failure("read " + name, error);
  return *count;
}

class FileSource final : public ByteSource {
 public:
  FileSource(File file, std::string name, std::uint64_t size)
      : file_{std::move(file)}, name_{std::move(name)}, size_{size} {}
  std::size_t read_some(std::uint64_t offset, std::span<std::uint8_t> into) override {
    return count_or_throw(file_.read_at(offset, into), name_);
  }
  std::optional<std::uint64_t> size() const override { return size_; }
  std::string name() const override { return name_; }

 private:
  File file_;
  std::string name_;
  std::uint64_t size_;
};

class StreamSource final : public ByteSource {
 public:
  StreamSource(File file, std::string name) : file_{std::move(file)}, name_{std::move(name)}, start_(64) {
    start_.resize(count_or_throw(file_.read_fully(start_), name_));
  }
  std::size_t read_some(std::uint64_t offset, std::span<std::uint8_t> into) override {
    if (offset < start_.size()) return copy_from(start_, offset, into);
    return count_or_throw(file_.read_some(into), name_);
  }
  std::optional<std::uint64_t> size() const override { return std::nullopt; }
  std::string name() const override { return name_; }

 private:
  File file_;
  std::string name_;
  Bytes start_;
};

class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(Bytes bytes) : bytes_{std::move(bytes)} {}
  std::size_t read_some(std::uint64_t offset, std::span<std::uint8_t> into) override {
    return copy_from(bytes_, offset, into);
  }
  std::optional<std::uint64_t> size() const override { return bytes_.size(); }
  std::string name() const override { return "the input"; }

 private:
  Bytes bytes_;
};

}  // namespace

std::size_t ByteSource::read(std::uint64_t offset, std::span<std::uint8_t> into) {
  std::size_t done = 0;
  while (done < into.size()) {
    const auto count = read_some(offset + done, into.subspan(done));
    if (count == 0) break;
    done += count;
  }
  return done;
}

std::unique_ptr<ByteSource> open_source(const std::string& path) {
  const std::string name = path == "-" ? "standard input" : path;
  File file = path == "-" ? File{::dup(STDIN_FILENO)} : File::open(path, O_RDONLY);
  struct stat status {};
  if (::fstat(file.descriptor(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return std::make_unique<StreamSource>(std::move(file), name);
  }
  return std::make_unique<FileSource>(std::move(file), name, static_cast<std::uint64_t>(status.st_size));
}

std::unique_ptr<ByteSource> memory_source(Bytes bytes) { return std::make_unique<MemorySource>(std::move(bytes)); }

std::unique_ptr<ByteSource> seekable(std::unique_ptr<ByteSource> source) {
  if (source->size()) return source;
  std::string path = std::filesystem::temp_directory_path() / "sonde-XXXXXX";
  File copy{::mkstemp(path.data())};
  if (!copy) throw SetupError{"cannot create " + path + ": " + error_text(errno), "set TMPDIR to a writable folder"};
  ::unlink(path.c_str());
  Bytes chunk(1 << 16);
  std::uint64_t size = 0;
  while (const auto count = source->read_some(size, chunk)) {
    if (!copy.write_all(ByteView{chunk}.first(count))) {
      throw SetupError{"cannot copy " + source->name() + " to " + path + ": " + error_text(errno),
                       "name the file instead of piping it, or set TMPDIR to a folder with more room"};
    }
    size += count;
  }
  return std::make_unique<FileSource>(std::move(copy), source->name(), size);
}

}  // namespace sonde
