#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/file.hpp"

namespace sonde {

// The path below `root`, free of links and "..", that a process whose root folder it is would reach. Nothing if that
// does not exist.
std::optional<std::string> resolve_inside(const std::string& root, std::string_view path);

// Opens `path` for reading as a process would whose root folder is `root`: neither ".." nor a symbolic link leads out.
// Gives an empty File unless that is a regular file with content, since opening a device or a FIFO can block or act.
File open_inside(const std::string& root, std::string_view path);

// Throws unless `root` is a folder.
void check_sysroot(const std::string& root);

}  // namespace sonde
