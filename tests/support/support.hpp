#pragma once

#include <optional>
#include <string>

#include "common/base/bytes.hpp"

namespace sonde::test {

// A path inside the project.
std::string source_path(const std::string& relative);

// For a case tagged [optional], which then returns. Catch2 cannot skip, so ctest is told at the exit.
void skip_without(const std::string& what);

// A path in the folder of outside material beside the project (or $SONDE_SHARED). Skips if it is absent.
std::optional<std::string> shared_path(const std::string& relative);

// A file's bytes, unpacked if its name ends in ".zst".
Bytes read_bytes(const std::string& path);

// A new folder that is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  // Creates the folders on the way, and returns the file's path.
  std::string write(const std::string& relative, std::string_view content) const;

 private:
  std::string path_;
};

}  // namespace sonde::test
