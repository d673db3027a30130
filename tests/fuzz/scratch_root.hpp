#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace sonde {

// A sysroot, so that the paths in an input are never looked up among the host's own files.
struct ScratchRoot {
  ScratchRoot() {
    if (::mkdtemp(path.data()) == nullptr) std::abort();
  }
  ScratchRoot(const ScratchRoot&) = delete;
  ScratchRoot& operator=(const ScratchRoot&) = delete;
  ~ScratchRoot() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string path = std::filesystem::temp_directory_path() / "sonde-fuzz-XXXXXX";
};

}  // namespace sonde
