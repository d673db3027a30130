#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/model/device.hpp"
#include "host/model/file_table.hpp"
#include "host/symbols/symbol_table.hpp"
#include "host/symbols/unknown_reason.hpp"

namespace sonde {

// The outcome of looking for a mapped file on the host.
struct FoundFile {
  std::optional<SymbolTable> symbols;
  UnknownReason reason = UnknownReason::not_found;  // Why there are none.
  bool unverified = false;                          // Taken on the strength of its path alone.
  std::string host_path;                            // The file that was used or refused; empty if none was seen.
  Bytes host_build_id;                              // That file's.
  std::shared_ptr<const ElfFile> program;           // Holds the code as it ran. Null if only a debug file was found.
  std::shared_ptr<const ElfFile> debug;             // Holds the DWARF, and may be the same file. Null if there is none.
};

// Looks in each sysroot, at the file's paths and in the .build-id trees. With no sysroot it looks on the host itself,
// but only for a file whose build ID is known.
FoundFile search_for(const MappedFile& file, const std::vector<std::string>& sysroots, const Device& device);

}  // namespace sonde
