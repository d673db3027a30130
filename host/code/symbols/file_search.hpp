#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "host/code/symbols/debug_sections.hpp"
#include "host/code/symbols/debuginfod.hpp"
#include "host/code/symbols/symbol_table.hpp"
#include "host/code/symbols/unknown_reason.hpp"
#include "host/model/device.hpp"
#include "host/model/maps.hpp"

namespace sonde {

class GoTable;
class SysrootIndexes;
std::shared_ptr<SysrootIndexes> new_sysroot_indexes();

// An ELF file on the host, and where it lay.
struct HostFile {
  std::shared_ptr<ElfFile> elf;  // Null if the file has a flaw.
  std::string root;
  std::string path;         // Below the root.
  std::string flaw = {};    // As in "it is cut short".
  bool is_foreign = false;  // It came from a device or a server, and not from the user.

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

  bool is_whole() const { return program && symtab && debug; }
  const Bytes& build_id() const { return build_id_; }
  const std::optional<DebugLink>& link() const { return link_; }

  std::optional<HostFile> first;    // Of those taken.
  std::optional<HostFile> program;  // Has the code.
  std::optional<HostFile> symtab;
  std::optional<HostFile> debug;              // Has .debug_info.
  std::optional<HostFile> debug_frame;        // Has .debug_frame.
  std::optional<HostFile> refused;            // The first.
  std::vector<HostFile> flawed;               // Those that could not be checked.
  std::vector<std::string> roots_taken_from;  // One for each file.

 private:
  Bytes build_id_;
  std::optional<DebugLink> link_;
  std::set<std::string> seen_;
};

// The outcome of looking for a mapped file on the host.
struct FoundFile {
  std::optional<SymbolTable> symbols;
  UnknownReason reason = UnknownReason::not_found;  // Why there are none, or why they miss an address.
  bool unverified = false;                          // Taken on the strength of its path alone.
  std::string host_path;                            // The file that was used or refused; empty if none was seen.
  Bytes host_build_id;                              // That file's.
  // These may be one file.
  std::shared_ptr<const ElfFile> program;  // Holds the code as it ran. Null if only a debug file was found.
  std::shared_ptr<const ElfFile> debug;    // Holds the DWARF, or at least .debug_frame. Null if there is none.
  std::shared_ptr<const ElfFile> symtab;   // Holds .symtab, and may be MiniDebugInfo. Null if there is none.
  std::shared_ptr<const GoTable> go;       // Of `program`. Null if it holds no Go.
};

// Finds the files of a build: in the recording, the usual places of the sysroots and the cache, anywhere in the
// sysroots, then by debuginfod. With no sysroot it looks on the host itself, but only for a file whose build ID is
// known.
class FileSearch {
 public:
  // Throws if a sysroot is no folder. Keeps the reference.
  FileSearch(const std::vector<std::string>& sysroots, const Device& device,
             std::shared_ptr<SysrootIndexes> indexes = new_sysroot_indexes());

  FoundFile find(const MappedFile& file);

  // These two fill no `symbols`, and ask debuginfod only if allowed, since a kernel's debug file is huge.
  FoundFile find_kernel(const Bytes& build_id, bool may_download);
  FoundFile find_module(const MappedFile& module, bool may_download);
  // A kernel that the user chose. It is unverified if `build_id` is empty.
  FoundFile check_kernel(const HostFile& vmlinux, const Bytes& build_id);

  // The files and sysroots that gave less than they should have, as far as they have been read.
  std::vector<std::string> warnings() const;

 private:
  FoundFile find_unverified(const std::vector<std::string>& paths);
  void look_for_debug_files(BuildFiles& build, const std::vector<std::string>& paths);
  void look_everywhere(BuildFiles& build, const std::vector<std::string>& names);
  void download(BuildFiles& build, Debuginfod::Kind kind);
  std::shared_ptr<const ElfFile> find_shared_dwarf(const HostFile& debug, const SharedDwarfLink& link);
  void attach_shared_dwarf(const HostFile& debug);
  void attach_split_search(const BuildFiles& build);
  void note_outcome(const BuildFiles& build);
  bool may_lead_out(const HostFile& file) const;
  FoundFile outcome_of(BuildFiles& build);
  FoundFile with_symbols(BuildFiles& build);

  const Device& device_;
  bool has_sysroots_;
  std::shared_ptr<SysrootIndexes> indexes_;
  std::vector<std::string> roots_;     // Searched by path.
  std::vector<std::string> id_roots_;  // Searched by build ID: those and the caches.
  Debuginfod debuginfod_;
  std::map<Bytes, std::shared_ptr<const ElfFile>> shared_dwarf_;
  std::map<std::string, std::multimap<std::string, std::string>> modules_by_root_;
  std::vector<HostFile> used_;
  std::set<std::string> warnings_;
  bool lacks_names_ = false;  // Some file has no table of symbols, so the sysroots fell short.
};

}  // namespace sonde
