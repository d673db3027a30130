#include "host/code/symbols/search_paths.hpp"

#include <algorithm>
#include <filesystem>

#include "host/code/symbols/file_cache.hpp"
#include "host/code/symbols/sysroot.hpp"

namespace sonde {
namespace {

constexpr const char* debug_tree = "/usr/lib/debug";

// With its last slash.
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

}  // namespace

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
