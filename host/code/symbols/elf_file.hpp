#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/abi/target.hpp"
#include "common/base/file.hpp"

struct Dwarf;
struct Elf;

namespace sonde {

class SplitSearch;

// A stretch of the file, and the address that the linker gave it.
struct ElfSegment {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t address = 0;
};

struct ElfFunction {
  std::uint64_t address = 0;  // Without ARM's Thumb bit.
  std::uint64_t size = 0;
  std::string name;  // Still mangled.
  bool is_local = false;
  bool is_thumb = false;
  bool is_resolver = false;  // An ifunc: it chooses the code that calls of this name reach.
  bool is_typed = true;      // False for an assembler's bare label.
  bool is_weak = false;
};

// Bytes of the file, as stored, and the address that the linker gave them.
struct ElfRange {
  std::uint64_t address = 0;
  ByteView bytes;
};

struct ElfSection {
  std::string_view name;
  std::uint32_t type = 0;
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  bool is_code = false;
  std::size_t index = 0;
};

// How much of a file's DWARF to read and unpack. Each includes those before it.
enum class DwarfParts : std::uint8_t { call_frames, functions, lines, all };

// An ELF file of any class and byte order, read through libelf. What is damaged reads as absent, and is noted.
class ElfFile {
 public:
  // Nothing if it is not ELF.
  static std::optional<ElfFile> open(File file);
  static std::optional<ElfFile> open(Bytes image);

  std::uint16_t machine() const { return machine_; }
  TargetAbi abi() const { return abi_; }
  Bytes build_id() const;
  // Empty if the ELF file is held in memory.
  const File& file() const { return file_; }

  // False for a separate debug file.
  bool has_code() const;
  // It is a program and ends before its segments do, or a debug file and ends before its table of sections.
  bool is_cut_short() const;
  // It claims a table of sections, which cannot be read.
  bool lacks_its_sections() const;
  // The first that was met, as in "its .debug_info cannot be unpacked". Empty if none was.
  const std::string& damage() const { return damage_; }
  void note_damage(const std::string& what) const;
  std::vector<ElfSection> sections() const;
  // The first of that name, unless the file holds none of its bytes.
  std::optional<ElfSection> section(std::string_view name) const;
  // As stored, so perhaps compressed.
  ByteView section_bytes(std::string_view name) const;

  // The loaded segments of the program as it ran. A separate debug file gives only those whose offset is certain.
  std::vector<ElfSegment> segments() const;

  bool has_symtab() const;
  // The functions that have a size: from .symtab, else the dynamic ones.
  std::vector<ElfFunction> functions() const;
  // The symbols in .symtab for code that have no size, each given the room up to the next symbol.
  std::vector<ElfFunction> labels() const;
  // The value of a symbol of any kind in .symtab.
  std::optional<std::uint64_t> symbol_value(std::string_view name) const;

  // What the loaded segments hold, from `address` to the end of its segment. Empty if the file has no bytes there.
  // Views last as long as the file.
  ByteView bytes_from(std::uint64_t address) const;
  // The first segment of a type, such as PT_ARM_EXIDX.
  std::optional<ElfRange> segment(std::uint32_t type) const;
  // The executable sections or, in a file without section headers, the executable segments less the tables at
  // their ends. Read-only data may remain among those.
  std::vector<ElfRange> code() const;
  std::uint64_t entry() const { return entry_; }

  Elf* handle() const { return elf_.get(); }
  bool has_dwarf() const { return section(".debug_info") || section(".zdebug_info"); }
  // Null if the file has no DWARF. It opens no other file.
  Dwarf* dwarf(DwarfParts parts = DwarfParts::all) const;
  // Gives the file that dwz moved shared DWARF to, before dwarf() is first called.
  void set_shared_dwarf(std::shared_ptr<const ElfFile> shared) { shared_dwarf_ = std::move(shared); }
  // Finds the DWARF that lies in .dwo files. Null unless it was given.
  SplitSearch* split_search() const { return split_search_.get(); }
  void set_split_search(std::shared_ptr<SplitSearch> search) { split_search_ = std::move(search); }

  // Takes this for a debug file of `program`, which prelink may have moved since the two were parted.
  void align_with(const ElfFile& program);
  // How far that was, modulo 2^64. The addresses of sections and symbols include it, and those in the DWARF do not.
  std::uint64_t bias() const { return bias_; }

 private:
  using Handle = std::unique_ptr<Elf, int (*)(Elf*)>;
  static std::optional<ElfFile> open(File file, Bytes image);
  ElfFile(File file, Bytes image, Handle elf, std::uint16_t machine, TargetAbi abi, std::uint64_t entry)
      : file_{std::move(file)},
        image_{std::move(image)},
        elf_{std::move(elf)},
        machine_{machine},
        abi_{abi},
        entry_{entry} {}
  ByteView stored_bytes(std::uint64_t offset, std::uint64_t size) const;
  ElfRange without_tables(ElfRange segment) const;

  File file_;
  Bytes image_;
  Handle elf_;
  std::uint16_t machine_;
  TargetAbi abi_;
  std::uint64_t entry_;
  std::shared_ptr<const ElfFile> shared_dwarf_;
  std::uint64_t bias_ = 0;
  mutable std::string damage_;
  mutable std::vector<Bytes> unpacked_sections_;
  // Both are read on first use.
  mutable std::optional<std::vector<ElfRange>> loaded_;
  mutable std::array<std::optional<std::shared_ptr<Dwarf>>, 4> dwarf_;  // By DwarfParts.
  std::shared_ptr<SplitSearch> split_search_;                           // Its units point into those.
};

// Longer names are cut. Heavy C++ templates reach a few thousand characters.
constexpr std::size_t longest_symbol_name = 16384;

struct ElfSymbol {
  std::string_view name;
  std::uint64_t value = 0;
  std::uint64_t size = 0;
  std::uint8_t info = 0;  // Binding and type.
  std::uint16_t section = 0;
};

// All of .symtab. The names last as long as the file.
std::vector<ElfSymbol> symtab_symbols(const ElfFile& elf);

}  // namespace sonde
