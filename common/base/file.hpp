#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/bytes.hpp"

namespace sonde {

// Owns a file descriptor. Calls that return "nothing" or false leave the reason in errno.
class File {
 public:
  File() = default;
  explicit File(int descriptor) : descriptor_{descriptor} {}
  File(File&& other) noexcept : descriptor_{other.release()} {}
  File& operator=(File&& other) noexcept;
  ~File();

  // Always close-on-exec. `open` throws where `try_open` returns an empty File.
  static File try_open(const std::string& path, int flags, unsigned mode = 0666);
  static File open(const std::string& path, int flags, unsigned mode = 0666);

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

  // One read: 0 bytes is the end of the file.
  std::optional<std::size_t> read_some(std::span<std::uint8_t> into) const;
  // These fill `into` unless the file ends first.
  std::optional<std::size_t> read_fully(std::span<std::uint8_t> into) const;
  std::optional<std::size_t> read_at(std::uint64_t offset, std::span<std::uint8_t> into) const;
  std::optional<std::string> read_to_end() const;
  [[nodiscard]] bool write_all(ByteView bytes) const;

 private:
  int descriptor_ = -1;
};

std::optional<std::string> read_file(const std::string& path);
bool path_exists(const std::string& path);
// Sorted, without "." and "..". Empty if the folder cannot be read.
std::vector<std::string> list_folder(const std::string& path);

// Makes a file's content, or a folder's names, survive a power cut, or throws. Some file systems cannot sync a folder,
// and need not.
void sync_path(const std::string& path);
// The same for the folder that holds `path`. One that we may write but not read cannot be synced, so this only tries.
void try_sync_name(const std::string& path);

// Raises the limit on open files as far as it may go, and returns it.
std::uint64_t raise_open_file_limit();

}  // namespace sonde
