#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/code/symbols/debuginfod.hpp"
#include "host/code/symbols/symbol_table.hpp"
#include "host/code/symbols/unknown_reason.hpp"
#include "host/model/device.hpp"
#include "host/model/file_table.hpp"

namespace sonde {

class BuildFiles;
struct HostFile;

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
};

// Finds the files of a build: in the recording, the sysroots, the cache, then by debuginfod. With no sysroot it looks
// on the host itself, but only for a file whose build ID is known.
class FileSearch {
 public:
  // Throws if a sysroot is no folder. Keeps the reference.
  FileSearch(const std::vector<std::string>& sysroots, const Device& device);

  FoundFile find(const MappedFile& file);

  // These two fill no `symbols`, and ask debuginfod only if allowed, since a kernel's debug file is huge.
  FoundFile find_kernel(const Bytes& build_id, bool may_download);
  FoundFile find_module(const MappedFile& module, bool may_download);
  // A kernel that the user chose. It is unverified if `build_id` is empty.
  FoundFile check_kernel(const HostFile& vmlinux, const Bytes& build_id);

  const std::optional<std::string>& download_failure() const { return debuginfod_.failure(); }

 private:
  FoundFile find_unverified(const std::vector<std::string>& paths);
  void look_for_debug_files(BuildFiles& build, const std::vector<std::string>& paths);
  void download(BuildFiles& build, Debuginfod::Kind kind);
  void attach_shared_dwarf(const HostFile& debug);
  FoundFile outcome_of(BuildFiles& build);
  FoundFile with_symbols(BuildFiles& build);

  const Device& device_;
  bool has_sysroots_;
  std::vector<std::string> roots_;     // Searched by path.
  std::vector<std::string> id_roots_;  // Searched by build ID: those and the caches.
  Debuginfod debuginfod_;
  std::map<Bytes, std::shared_ptr<const ElfFile>> shared_dwarf_;
  std::map<std::string, std::multimap<std::string, std::string>> modules_by_root_;
};

}  // namespace sonde
