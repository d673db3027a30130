#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/file.hpp"

namespace sonde {

// Whether the path, through any links, is the file that `file` was taken from.
bool leads_to(const std::string& path, const struct stat& file);
bool is_same_file(const std::string& one, const std::string& other);

// Opens for reading the regular file that `status` was taken from, and renews `status`. If its path now leads to
// anything else, that is never opened: it could block, or act on a device.
File open_same_file(const std::string& path, struct stat& status, int folder = AT_FDCWD);

}  // namespace sonde
