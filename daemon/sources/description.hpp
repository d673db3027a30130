#pragma once

#include "common/wire/messages.hpp"
#include "daemon/sources/tracefs.hpp"

namespace sonde {

// The device's part of a description. The recording adds its buffers and counters.
wire::Description describe_device(std::string header_page, const PageLayout& layout, std::string clock);

// As `uname -m` prints it.
std::string kernel_arch();

}  // namespace sonde
