#include "host/formats/export/file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "common/base/error.hpp"

namespace sonde {
namespace {

constexpr std::size_t export_buffer_size = std::size_t{1} << 18;

}  // namespace

ExportFile::ExportFile(const std::string& path) : ExportFile{File::open(path, O_WRONLY), path} {}

ExportFile ExportFile::scratch_beside(const std::string& path) {
  std::string name = path.substr(0, path.rfind('/') + 1) + ".sonde-XXXXXX";
  File file{::mkostemp(name.data(), O_CLOEXEC)};
  if (const int error = errno; !file) throw system_failure("create a temporary file beside " + path, error);
  ::unlink(name.c_str());
  return {std::move(file), "a temporary file beside " + path};
}

void ExportFile::write(ByteView bytes) {
  append(buffer_, bytes);
  if (buffer_.size() >= export_buffer_size) flush();
}

void ExportFile::flush() {
  if (!file_.write_all(buffer_)) {
    const int error = errno;
    throw system_failure("write " + name_, error);
  }
  flushed_size_ += buffer_.size();
  buffer_.clear();
}

void ExportFile::copy(ExportFile& from, std::uint64_t offset, std::uint64_t size) {
  from.flush();
  while (size > 0) {
    const auto piece = static_cast<std::size_t>(std::min<std::uint64_t>(size, export_buffer_size));
    buffer_.resize(buffer_.size() + piece);
    const auto count = from.file_.read_at(offset, std::span{buffer_}.last(piece));
    if (const int error = count ? EIO : errno; count != piece) throw system_failure("read " + from.name_, error);
    if (buffer_.size() >= export_buffer_size) flush();
    offset += piece;
    size -= piece;
  }
}

}  // namespace sonde
