#pragma once

#include "common/wire/control.hpp"

namespace sonde {

// Each throws if the request passes a limit, or names a process that is not there.
void check_request(const wire::Request& request);
void check_request(const wire::CountRequest& request);

}  // namespace sonde
