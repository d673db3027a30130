#pragma once

#include <string>

#include "common/abi/target.hpp"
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

// Lays out fields one after another in a target's byte order: the reverse of Cursor.
class TargetBytes {
 public:
  explicit TargetBytes(std::endian order) : order_{order} {}

  std::endian order() const { return order_; }
  ByteView view() const { return bytes_; }
  std::size_t size() const { return bytes_.size(); }
  void clear() { bytes_.clear(); }

  // Each takes the low bytes of `value`.
  TargetBytes& number(std::uint64_t value, std::size_t width) {
    append_unsigned(bytes_, value, width, order_);
    return *this;
  }
  TargetBytes& u8(std::uint64_t value) { return number(value, 1); }
  TargetBytes& u16(std::uint64_t value) { return number(value, 2); }
  TargetBytes& u32(std::uint64_t value) { return number(value, 4); }
  TargetBytes& u64(std::uint64_t value) { return number(value, 8); }
  TargetBytes& i32(std::int32_t value) { return u32(static_cast<std::uint32_t>(value)); }

  TargetBytes& bytes(ByteView more) {
    append(bytes_, more);
    return *this;
  }
  TargetBytes& text(std::string_view more) { return bytes(as_bytes(more)); }
  // Up to any NUL in it, and then a NUL.
  TargetBytes& name(std::string_view more) { return text(text_before_nul(as_bytes(more))).u8(0); }
  TargetBytes& zeros(std::size_t count) {
    bytes_.resize(size() + count);
    return *this;
  }
  TargetBytes& align(std::size_t unit) { return zeros((unit - size() % unit) % unit); }

 private:
  Bytes bytes_;
  std::endian order_;
};

}  // namespace sonde
