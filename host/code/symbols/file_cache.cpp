#include "host/code/symbols/file_cache.hpp"

#include <cstdlib>

namespace sonde {
namespace {

// Empty if the variable is.
std::string below_variable(const char* variable, const char* path) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets variables.
  return value != nullptr && *value != '\0' ? std::string{value} + path : "";
}

}  // namespace

std::string file_cache_root() {
  const auto root = below_variable("XDG_CACHE_HOME", "/sonde/files");
  return root.empty() ? below_variable("HOME", "/.cache/sonde/files") : root;
}

std::string perf_cache_root() { return below_variable("HOME", "/.debug"); }

std::string build_id_path(ByteView build_id) { return "/.build-id/" + to_hex(build_id).insert(2, "/"); }

}  // namespace sonde
