#pragma once

#include "common/wire/control.hpp"

namespace sonde {

// Each throws if the request passes a limit, or names a process that is not there.
void check_request(const wire::Request& request);
void check_request(const wire::CountRequest& request);

// The bytes that --max-size leaves once the closing frames are set aside. Throws if that is next to none.
std::uint64_t room_within(std::uint64_t max_size, std::size_t streams);

}  // namespace sonde
