#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/abi/enum_names.hpp"
#include "host/code/symbols/code_name.hpp"
#include "host/code/symbols/source_index.hpp"
#include "host/model/call_chain.hpp"
#include "host/model/kernel_symbols.hpp"

namespace sonde {

// Where the host may look for the device's files, and what it wants of them.
struct SymbolOptions {
  std::vector<std::string> sysroots;
  std::optional<std::string> vmlinux = {};
  bool lines = true;  // If not, source frames may lack their files and lines.
  std::shared_ptr<SysrootIndexes> indexes = new_sysroot_indexes();  // Copies of the options share them.
};

class JitNames;
class KernelNames;

CodeLocation locate(const Machine& machine, std::optional<std::int32_t> pid, CpuMode mode,
                    std::optional<TargetAddress> address);
// The same for user code whose mapping is at hand.
inline CodeLocation locate_in(const Mapping& mapping, TargetAddress address) {
  return {CpuMode::user, mapping.file, mapping.name, mapping.offset_of(address)};
}

// Names locations, reading each file once and only when it is needed.
class Symbolizer {
 public:
  // Throws if a sysroot is no folder, or the vmlinux no ELF file. Keeps the references.
  Symbolizer(const SymbolOptions& options, const Machine& machine, const Device& device,
             const KernelSymbols& kernel_symbols);
  ~Symbolizer();

  CodeName name(const CodeLocation& location);
  // Innermost first: the inlined functions, then the real one, under the name that name() gives. Empty without DWARF.
  std::vector<SourceFrame> source(const CodeLocation& location);
  LinkedCode linked(const CodeLocation& location);
  // What the host has of the kernel's image.
  FoundFile& found_kernel();
  // Those of these enumerators that the image has.
  EnumValues kernel_enums(const EnumNames& names);
  // What the host has of a mapped file. A later call may know more, and then holds other ElfFiles.
  FoundFile& found_file(const MappedFile& file);
  // What went wrong that no name's reason tells.
  std::vector<std::string> warnings() const;

 private:
  // A search, and what was known of the file when it was made.
  struct Search {
    FoundFile found;
    std::shared_ptr<SourceIndex> source;
    bool had_build_id = false;
    std::size_t names = 0;
    std::size_t images = 0;
  };

  Search& search_of(const MappedFile& file);
  CodeName name_user_code(const CodeLocation& location);

  const Machine& machine_;
  const Device& device_;
  DwarfParts source_parts_;
  FileSearch files_;
  std::unique_ptr<KernelNames> kernel_;
  std::shared_ptr<JitNames> jit_;
  std::map<FileId, Search> searches_;
  std::deque<Search> replaced_;  // Source frames still point into them.
};

}  // namespace sonde
