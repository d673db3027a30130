#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/abi/target.hpp"
#include "common/base/file.hpp"

struct Dwarf;
struct Elf;

namespace sonde {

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
};

// Bytes of the file, as stored, and the address that the linker gave them.
struct ElfRange {
  std::uint64_t address = 0;
  ByteView bytes;
};

// An ELF file of any class and byte order, read through libelf. What is damaged reads as absent.
class ElfFile {
 public:
  // Nothing if it is not ELF.
  static std::optional<ElfFile> open(File file);

  std::uint16_t machine() const { return machine_; }
  TargetAbi abi() const { return abi_; }
  Bytes build_id() const;

  // The loaded segments of the program as it ran. A separate debug file gives only those whose offset is certain.
  std::vector<ElfSegment> segments() const;

  bool has_symtab() const;
  // The functions that have a size: from .symtab, else from .dynsym.
  std::vector<ElfFunction> functions() const;

  // What the loaded segments hold, from `address` to the end of its segment. Empty if the file has no bytes there.
  // Views last as long as the file.
  ByteView bytes_from(std::uint64_t address) const;
  // The first segment of a type, such as PT_ARM_EXIDX.
  std::optional<ElfRange> segment(std::uint32_t type) const;
  // The executable sections or, in a file without section headers, the executable segments.
  std::vector<ElfRange> code() const;
  std::uint64_t entry() const { return entry_; }

  Elf* handle() const { return elf_.get(); }
  // Null if the file has no DWARF.
  Dwarf* dwarf() const;

 private:
  using Handle = std::unique_ptr<Elf, int (*)(Elf*)>;
  ElfFile(File file, Handle elf, std::uint16_t machine, TargetAbi abi, std::uint64_t entry)
      : file_{std::move(file)}, elf_{std::move(elf)}, machine_{machine}, abi_{abi}, entry_{entry} {}
  ByteView stored_bytes(std::uint64_t offset, std::uint64_t size) const;

  File file_;
  Handle elf_;
  std::uint16_t machine_;
  TargetAbi abi_;
  std::uint64_t entry_;
  // Both are read on first use.
  mutable std::optional<std::vector<ElfRange>> loaded_;
  mutable std::optional<std::shared_ptr<Dwarf>> dwarf_;
};

}  // namespace sonde
