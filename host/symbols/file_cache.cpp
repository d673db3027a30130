#include "host/symbols/file_cache.hpp"

#include <cstdlib>

#include "common/base/text.hpp"

namespace sonde {

std::string file_cache_root() {
  const auto folder_in = [](const char* variable) {
    const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets variables.
    return std::string{value != nullptr ? value : ""};
  };
  if (const auto cache = folder_in("XDG_CACHE_HOME"); !cache.empty()) return cache + "/sonde/files";
  const auto home = folder_in("HOME");
  return home.empty() ? home : home + "/.cache/sonde/files";
}

std::string build_id_path(ByteView build_id) { return "/.build-id/" + to_hex(build_id).insert(2, "/"); }

}  // namespace sonde
