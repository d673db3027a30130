#include "host/code/symbols/search_paths.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include <climits>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace sonde {
namespace {

// Empty if the variable is.
std::string below_variable(const char* variable, const char* path) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing sets variables.
  return value != nullptr && *value != '\0' ? std::string{value} + path : "";
}

constexpr const char* debug_tree = "/usr/lib/debug";

}  // namespace

std::string file_name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

// openat2's RESOLVE_IN_ROOT does this walk, but only from Linux 5.6, and container runtimes often bar it.
std::optional<std::string> resolve_inside(const std::string& root, std::string_view path) {
  constexpr int most_links = 40;  // As the kernel's MAXSYMLINKS.
  if (path.find('\0') != std::string_view::npos || path.size() > PATH_MAX) return std::nullopt;

  std::string walked;  // Below the root, and free of links.
  std::string pending{path};
  int links = 0;
  for (std::string_view rest = pending; !rest.empty();) {
    const auto part = take_until(rest, '/');
    if (part.empty() || part == ".") continue;
    if (part == "..") {
      if (!walked.empty()) walked.erase(walked.rfind('/'));
      continue;
    }
    auto next = walked;
    next.append("/").append(part);
    std::error_code error;
    const auto target = std::filesystem::read_symlink(root + next, error);
    if (error == std::errc::invalid_argument) {  // It exists and is no link.
      walked = std::move(next);
      continue;
    }
    if (error || ++links > most_links) return std::nullopt;
    if (target.is_absolute()) walked.clear();
    pending = target.string().append("/").append(rest);
    rest = pending;
  }
  return walked;
}

File open_inside(const std::string& root, std::string_view path) {
  const auto resolved = resolve_inside(root, path);
  const auto found = root + resolved.value_or("");
  struct stat status {};
  const bool is_regular = resolved && ::lstat(found.c_str(), &status) == 0 && S_ISREG(status.st_mode);
  if (!is_regular || status.st_size == 0) {
    errno = is_regular ? ENODATA : ENOENT;
    return {};
  }
  File file = File::try_open(found, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!file && errno == EMFILE) throw SetupError{"too many files are open", "raise the limit with 'ulimit -n'"};
  return file;
}

void check_sysroot(const std::string& root) {
  std::error_code error;
  if (std::filesystem::is_directory(root, error) && std::filesystem::is_directory(root + "/.", error)) return;
  throw SetupError{"cannot use '" + root + "' as a sysroot: " + (error ? error.message() : "it is not a folder"),
                   "give --sysroot a folder that holds the device's programs or their debug files, at any depth"};
}

std::string file_cache_root() {
  const auto root = below_variable("XDG_CACHE_HOME", "/sonde/files");
  return root.empty() ? below_variable("HOME", "/.cache/sonde/files") : root;
}

std::string perf_cache_root() { return below_variable("HOME", "/.debug"); }

std::string build_id_path(ByteView build_id) { return "/.build-id/" + to_hex(build_id).insert(2, "/"); }

std::vector<std::string> with_merged_usr(const std::string& path) {
  const bool in_usr = path.starts_with("/usr/");
  const auto rest = in_usr ? path.substr(4) : path;
  for (const char* merged : {"/bin/", "/sbin/", "/lib/", "/lib32/", "/lib64/"}) {
    if (rest.starts_with(merged)) return {path, in_usr ? rest : "/usr" + rest};
  }
  return {path};
}

std::vector<std::string> paths_by_build_id(ByteView build_id) {
  if (build_id.empty()) return {};
  const auto stem = build_id_path(build_id);
  return {stem,           "/usr/lib" + stem, debug_tree + stem, stem + "/elf",
          stem + "/vdso", stem + ".debug",   stem + "/debug",   debug_tree + stem + ".debug"};
}

std::vector<std::string> debug_file_paths(const std::string& path, const std::string& link) {
  const auto folder = folder_of(path);
  const auto own_name = path.substr(folder.size());
  std::vector<std::string> paths;
  if (link.starts_with('/')) paths.push_back(link);
  for (const auto& name : {link, own_name, own_name + ".debug"}) {
    if (name.empty()) continue;
    for (const auto& place : {folder, folder + ".debug/", debug_tree + folder}) paths.push_back(place + name);
  }
  return paths;
}

std::vector<std::string> shared_dwarf_paths(const std::string& linked_from, const std::string& link) {
  if (link.starts_with('/')) return {link};
  return {folder_of(linked_from) + link};
}

std::vector<std::string> vmlinux_paths(const std::string& release) {
  const auto modules = "/lib/modules/" + release;
  return {debug_tree + ("/boot/vmlinux-" + release),
          debug_tree + modules + "/vmlinux",
          modules + "/build/vmlinux",
          "/boot/vmlinux-" + release,
          "/boot/vmlinux",
          "/vmlinux"};
}

std::string module_name(std::string_view path) {
  std::string name{path.substr(path.rfind('/') + 1)};
  name = name.starts_with('[') ? name.substr(1, name.size() - 2) : name.substr(0, name.find(".ko"));
  std::ranges::replace(name, '-', '_');
  return name;
}

std::multimap<std::string, std::string> list_modules(const std::string& root) {
  namespace fs = std::filesystem;
  std::multimap<std::string, std::string> modules;
  for (const char* tree :
       {"/lib/modules", "/usr/lib/modules", "/usr/lib/debug/lib/modules", "/usr/lib/debug/usr/lib/modules"}) {
    const auto folder = resolve_inside(root, tree);
    if (!folder) continue;
    std::error_code error;
    // It follows no link to a folder.
    for (fs::recursive_directory_iterator entry{root + *folder, fs::directory_options::skip_permission_denied, error};
         !error && entry != fs::recursive_directory_iterator{}; entry.increment(error)) {
      const auto& path = entry->path().native();
      if (path.ends_with(".ko") || path.ends_with(".ko.debug"))
        modules.emplace(module_name(path), path.substr(root.size()));
    }
  }
  return modules;
}

}  // namespace sonde
