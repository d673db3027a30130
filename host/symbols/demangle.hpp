#pragma once

#include <string>
#include <string_view>

namespace sonde {

// A C++ name as it was written; any other as it is. A suffix such as "@plt" is kept.
std::string demangled(std::string_view name);

}  // namespace sonde
