#pragma once

#include "host/code/symbols/code_name.hpp"
#include "host/code/symbols/file_search.hpp"
#include "host/code/symbols/kernel_module.hpp"
#include "host/code/symbols/vmlinux.hpp"
#include "host/model/kernel_symbols.hpp"

namespace sonde {

constexpr std::string_view kernel_label = "[kernel.kallsyms]";

// Names kernel code from the recording's kallsyms, else from vmlinux and the modules' files, which also give its lines.
class KernelNames {
 public:
  // Throws if `vmlinux` is no ELF file. Keeps the references.
  KernelNames(const std::optional<std::string>& vmlinux, FileSearch& files, const Machine& machine,
              const KernelSymbols& kallsyms);

  // The location has a position.
  CodeName name(const CodeLocation& location);
  std::vector<SourceFrame> source(const CodeLocation& location);
  LinkedCode linked(const CodeLocation& location);
  FoundFile& found_image() { return image().found; }
  EnumValues enum_values(const EnumNames& names);
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Image {
    FoundFile found;
    std::optional<std::uint64_t> offset;  // Set with found.symbols.
    std::optional<SourceIndex> source;
    std::optional<KernelEnums> enums;
  };
  struct Module {
    FoundFile found;
    std::optional<KernelModule> file;
    bool map_starts_at_text = false;
  };

  Image& image();
  Module& module_at(const CodeLocation& location);
  bool is_unloaded(const CodeLocation& location) const;
  bool needs_files(const CodeLocation& location) const;
  CodeName name_from_kallsyms(const CodeLocation& location);
  CodeName name_from_files(const CodeLocation& location);
  CodeName without_file(const FoundFile& found, std::string_view label) const;
  std::vector<SourceFrame> module_source(const CodeLocation& location, const CodeName& named);

  std::optional<HostFile> vmlinux_;
  FileSearch& files_;
  const Machine& machine_;
  const KernelSymbols& kallsyms_;
  std::optional<Mapping> image_map_;
  std::map<bool, Image> images_;  // By whether the map was known: in a live view it can come after the first samples.
  std::map<FileId, Module> modules_;
  std::set<std::string, std::less<>> kept_names_;
  std::vector<std::string> warnings_;
};

}  // namespace sonde
