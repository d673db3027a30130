#pragma once

#include <set>

#include "host/code/symbols/debug_sections.hpp"

namespace sonde {

// An ELF file on the host, and where it lay.
struct HostFile {
  std::shared_ptr<ElfFile> elf;  // Null if the file is not ELF, or is cut short.
  std::string root;
  std::string path;  // Below the root.

  std::string host_path() const { return root.substr(0, root.find_last_not_of('/') + 1) + path; }
  // Nothing if no file is there.
  static std::optional<HostFile> open(const std::string& root, const std::string& path);
};

// Gathers the files of one build from those that it is offered, and refuses all others.
class BuildFiles {
 public:
  // With no ID, the build is that of the first file taken.
  explicit BuildFiles(Bytes build_id) : build_id_{std::move(build_id)} {}

  // Takes the file if its build ID, or else the CRC in the program's debug link, shows it to belong.
  void offer(const HostFile& file);
  // Offers what lies at each path in each root, until nothing is missing.
  void look(const std::vector<std::string>& roots, const std::vector<std::string>& paths);
  // Takes the file on trust.
  void take(const HostFile& file);

  const Bytes& build_id() const { return build_id_; }
  const std::optional<DebugLink>& link() const { return link_; }

  std::optional<HostFile> first;    // Of those taken.
  std::optional<HostFile> program;  // Has the code.
  std::optional<HostFile> symtab;
  std::optional<HostFile> debug;        // Has .debug_info.
  std::optional<HostFile> debug_frame;  // Has .debug_frame.
  std::optional<HostFile> refused;      // The first.

 private:
  Bytes build_id_;
  std::optional<DebugLink> link_;
  std::set<std::string> seen_;
};

}  // namespace sonde
