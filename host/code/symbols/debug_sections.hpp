#pragma once

#include "host/code/symbols/elf_file.hpp"

// The sections that lead to debug information, or hold it packed.
namespace sonde {

// .gnu_debuglink
struct DebugLink {
  std::string name;
  std::uint32_t crc = 0;
};
std::optional<DebugLink> debug_link(const ElfFile& elf);
// The CRC of a whole file, as a debug link states it.
std::optional<std::uint32_t> debug_link_crc(const File& file);

// .gnu_debugaltlink, which dwz leaves. To be read before the file's DWARF is.
struct SharedDwarfLink {
  std::string path;
  Bytes build_id;
};
std::optional<SharedDwarfLink> shared_dwarf_link(const ElfFile& elf);
// Keeps libdw from following that link by itself, to any path on the host.
void hide_shared_dwarf_link(Elf* elf);

// A stand-in for a file of dwz's that holds only strings, which libdw takes for no DWARF. Else nothing.
std::optional<ElfFile> wrap_shared_strings(const ElfFile& shared);

// The ELF file in .gnu_debugdata ("MiniDebugInfo"), if it unpacks to at most 256 MB.
std::optional<ElfFile> mini_debug_info(const ElfFile& elf);

// While it lasts, the file seems to lack the DWARF beyond `parts`. libdw reads and unpacks all that it sees.
class HiddenSections {
 public:
  HiddenSections(Elf* elf, DwarfParts parts);
  HiddenSections(const HiddenSections&) = delete;
  HiddenSections& operator=(const HiddenSections&) = delete;
  ~HiddenSections();

 private:
  Elf* elf_;
  std::vector<std::pair<std::size_t, std::uint32_t>> types_;  // By index.
};

// Unpacks the compressed sections, since libelf knows no zstd and its zlib is slow. The result must outlast their use.
[[nodiscard]] std::vector<Bytes> unpack_sections(Elf* elf);
// A section after that, or after its DWARF was opened. Empty if it is absent, or could not be unpacked.
ByteView unpacked_bytes(Elf* elf, std::size_t index);
ByteView unpacked_bytes(Elf* elf, std::string_view plain_name);
// ".debug_info" for ".zdebug_info", which is GNU's older way to mark it as compressed.
std::string plain_section_name(std::string_view name);
// Makes libelf and libdw see other bytes in a section. Those must outlast their use.
void replace_section_bytes(Elf* elf, std::size_t index, ByteView bytes);

}  // namespace sonde
