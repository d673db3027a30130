#pragma once

#include <string_view>

namespace sonde {

// page.html with its styles, scripts and libraries filled in, and @PAGE_DATA@ still open. cmake/page.cmake defines it.
std::string_view page_template();

}  // namespace sonde
