#pragma once

#include <string_view>

namespace sonde {

// A pattern is SYSTEM:EVENT (or SYSTEM/EVENT), a system or an event alone, or "all". Each part may be a shell glob, and
// letter case does not matter.
bool event_matches(std::string_view pattern, std::string_view system, std::string_view event);

}  // namespace sonde
