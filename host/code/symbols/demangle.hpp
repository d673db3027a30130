#pragma once

#include <string>
#include <string_view>

namespace sonde {

// A C++ or Rust name as it was written, without Rust's hashes; any other as it is. A suffix such as "@plt" is kept.
// A name that would take more than 64 KiB stays mangled.
std::string demangled(std::string_view name);

}  // namespace sonde
