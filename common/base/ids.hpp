#pragma once

#include <string>

namespace sonde {

// A random UUID.
std::string new_uuid();
// The UUID that the kernel chose when it started, or empty without /proc.
std::string boot_id();
// As it is now.
std::string host_name();

}  // namespace sonde
