#pragma once

#include "daemon/sources/source.hpp"

namespace sonde {

// Takes the place of the ftrace source where ftrace is not to be had, and the request's samples can be. Else null.
std::unique_ptr<Source> stand_in_for_ftrace(SourceContext& context);

}  // namespace sonde
