#pragma once

#include <string>

#include "common/base/file.hpp"

namespace sonde {

// A binary file that is written in order, through a buffer. Failures throw. End with flush().
class ExportFile {
 public:
  // Opens a file that exists and is empty.
  explicit ExportFile(const std::string& path);
  // A file without a name, on the same disk as `path`: /tmp may be memory.
  static ExportFile scratch_beside(const std::string& path);

  std::uint64_t size() const { return flushed_size_ + buffer_.size(); }
  void write(ByteView bytes);
  void flush();
  // Appends a piece of another file.
  void copy(ExportFile& from, std::uint64_t offset, std::uint64_t size);

 private:
  ExportFile(File file, std::string name) : file_{std::move(file)}, name_{std::move(name)} {}

  File file_;
  std::string name_;
  Bytes buffer_;
  std::uint64_t flushed_size_ = 0;
};

}  // namespace sonde
