#pragma once

#include <map>

#include "host/model/call_chain.hpp"
#include "host/model/kernel_symbols.hpp"
#include "host/model/machine.hpp"
#include "host/symbols/file_search.hpp"
#include "host/symbols/source_frame.hpp"
#include "host/symbols/symbol_options.hpp"

namespace sonde {

// Where an address pointed at one time. It keeps its meaning when the maps change, so it can be named later, and once.
struct CodeLocation {
  CpuMode mode = CpuMode::unknown;
  std::optional<FileId> file;             // Nothing if no map held the address.
  const MapName* name = nullptr;          // Set with `file`.
  std::optional<std::uint64_t> position;  // An offset in the file for mapped user code, else the address.
  std::uint64_t map_start = 0;            // For the kernel: no symbol below this can hold the address.
  friend auto operator<=>(const CodeLocation&, const CodeLocation&) = default;
};

CodeLocation locate(const Machine& machine, std::optional<std::int32_t> pid, CpuMode mode,
                    std::optional<TargetAddress> address);

// A location's names. They last until the next record is read.
struct CodeName {
  std::optional<std::string_view> file;
  std::optional<std::string_view> symbol;
  std::uint64_t offset = 0;             // From the symbol's start.
  std::optional<UnknownReason> reason;  // Set exactly when there is no symbol.
  const FoundFile* search = nullptr;    // For user code in a map.

  bool unverified() const { return symbol && search != nullptr && search->unverified; }
};

// Names locations, reading each file once and only when it is needed.
class Symbolizer {
 public:
  // Throws if a sysroot is no folder. Keeps the references.
  Symbolizer(SymbolOptions options, const Machine& machine, const Device& device, const KernelSymbols& kernel_symbols);

  CodeName name(const CodeLocation& location);
  // Innermost first: the inlined functions, then the real one, under the name that name() gives. Empty without DWARF.
  std::vector<SourceFrame> source(const CodeLocation& location);
  // What the host has of a mapped file. A later call may know more, and then holds other ElfFiles.
  FoundFile& found_file(const MappedFile& file);

 private:
  CodeName name_user_code(const CodeLocation& location);
  CodeName name_kernel_code(const CodeLocation& location);

  // A search, and what was known of the file when it was made.
  struct Search {
    FoundFile found;
    bool had_build_id = false;
    std::size_t names = 0;
  };

  SymbolOptions options_;
  const Machine& machine_;
  const Device& device_;
  const KernelSymbols& kernel_symbols_;
  std::map<FileId, Search> searches_;
  std::map<std::string, std::string, std::less<>> module_labels_;
};

}  // namespace sonde
