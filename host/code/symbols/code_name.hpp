#pragma once

#include "host/code/symbols/file_search.hpp"
#include "host/model/machine.hpp"

namespace sonde {

// An address in code that a process made as it ran, which means nothing in any other process.
struct JitAddress {
  std::int32_t pid = 0;
  std::uint64_t began_ns = 0;  // Tells apart the processes that had that pid.
  std::uint64_t address = 0;
  friend auto operator<=>(const JitAddress&, const JitAddress&) = default;
};

// Where an address pointed at one time. It keeps its meaning when the maps change, so it can be named later, and once.
struct CodeLocation {
  CpuMode mode = CpuMode::unknown;
  std::optional<FileId> file;             // Nothing if no map held the address.
  const MapName* name = nullptr;          // Set with `file`.
  std::optional<std::uint64_t> position;  // An offset in the file for mapped user code, else the address.
  std::uint64_t map_start = 0;            // For the kernel: no symbol below this can hold the address.
  std::uint32_t module_era = 0;           // For the kernel, outside its own image: which modules were loaded.
  std::optional<JitAddress> jit{};        // For user code in anonymous memory.
  friend auto operator<=>(const CodeLocation&, const CodeLocation&) = default;
};

// A location's names. They last until the next record is read.
struct CodeName {
  std::optional<std::string_view> file;
  std::optional<std::string_view> symbol;
  std::uint64_t offset = 0;             // From the symbol's start.
  std::optional<UnknownReason> reason;  // Set exactly when there is no symbol.
  const FoundFile* search = nullptr;    // For user code in a map, and kernel code named from a file or refused one.

  bool unverified() const { return symbol && search != nullptr && search->unverified; }
};

// A location as the linker saw it, in the file on the host that holds its instructions.
struct LinkedCode {
  CodeName name;
  std::optional<UnknownReason> obstacle;  // Set exactly when there is no function.
  FoundFile* file = nullptr;              // What was found or refused, if anything was looked for.
  const ElfFunction* function = nullptr;  // In file->symbols.
  std::uint64_t address = 0;
};

inline CodeName unnamed(UnknownReason reason, std::optional<std::string_view> file = {},
                        const FoundFile* search = nullptr) {
  return {file, std::nullopt, 0, reason, search};
}

}  // namespace sonde
