#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/base/bytes.hpp"

// Where, below a root, the files of a build may lie.
namespace sonde {

// The path, and its twin where /bin, /sbin and /lib are links into /usr on only one of device and sysroot.
std::vector<std::string> with_merged_usr(const std::string& path);

// In .build-id trees, perf's among them. Programs come before debug files.
std::vector<std::string> paths_by_build_id(ByteView build_id);

// For the debug file of the file at `path`. `link` is the name in its debug link, or empty.
std::vector<std::string> debug_file_paths(const std::string& path, const std::string& link);

// For the file that dwz made, which a debug file at `linked_from` names as `link`.
std::vector<std::string> shared_dwarf_paths(const std::string& linked_from, const std::string& link);

std::vector<std::string> vmlinux_paths(const std::string& release);

// The modules in a root's /lib/modules and their debug files, by the name that the kernel knows each by.
std::multimap<std::string, std::string> list_modules(const std::string& root);
// That name, from "[snd_pcm]" or "/lib/modules/6.1/snd-pcm.ko.xz".
std::string module_name(std::string_view path);

}  // namespace sonde
