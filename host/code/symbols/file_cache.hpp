#pragma once

#include <string>

#include "common/base/bytes.hpp"

namespace sonde {

// The folder whose .build-id tree `record --fetch` fills: ${XDG_CACHE_HOME:-~/.cache}/sonde/files. It need not exist.
// Empty if the environment names no home.
std::string file_cache_root();

// The same for perf's own cache, ~/.debug.
std::string perf_cache_root();

// "/.build-id/xx/rest", for an ID that is not empty.
std::string build_id_path(ByteView build_id);

}  // namespace sonde
