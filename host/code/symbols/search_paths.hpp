#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.hpp"
#include "common/base/file.hpp"

// Where on the host a device's files may lie: the roots, and the paths below a root.
namespace sonde {

// A path, and the folder that stands for "/" in it.
struct HostPlace {
  std::string root;
  std::string path;

  std::string host_path() const { return root.substr(0, root.find_last_not_of('/') + 1) + path; }
  friend auto operator<=>(const HostPlace&, const HostPlace&) = default;
};

// The last part of a path, and what comes before that.
std::string file_name_of(const std::string& path);
std::string folder_of(const std::string& path);

// The path below `root`, free of links and "..", that a process whose root folder it is would reach. Nothing if that
// does not exist.
std::optional<std::string> resolve_inside(const std::string& root, std::string_view path);

// Opens `path` for reading as a process would whose root folder is `root`: neither ".." nor a symbolic link leads out.
// Gives an empty File unless that is a regular file with content, since opening a device or a FIFO can block or act.
// errno is then ENOENT if no regular file is there, ENODATA if it is empty, or else says why it cannot be opened.
File open_inside(const std::string& root, std::string_view path);

// Throws unless `root` is a folder that may be entered.
void check_sysroot(const std::string& root);

// The folder whose .build-id tree `record` fills: ${XDG_CACHE_HOME:-~/.cache}/sonde/files. It need not exist.
// Empty if the environment names no home.
std::string file_cache_root();

// The same for perf's own cache, ~/.debug.
std::string perf_cache_root();

// "/.build-id/xx/rest", for an ID that is not empty.
std::string build_id_path(ByteView build_id);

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
