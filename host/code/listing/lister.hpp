#pragma once

#include <algorithm>
#include <memory>

#include "host/code/isa/effects.hpp"
#include "host/code/symbols/elf_file.hpp"

namespace sonde {

// Disassembles the functions of one file. Addresses are the linker's.
class Lister {
 public:
  static constexpr std::uint64_t largest_function = 4 << 20;

  virtual ~Lister() = default;
  // Null if the file's instruction set is not one that we read. `symtab` holds .symtab, or is null. Both must outlast
  // the lister and its listings.
  static std::unique_ptr<Lister> of(const ElfFile& program, const ElfFile* symtab);

  // As much of it as the file holds, up to largest_function.
  virtual isa::Listing list(const ElfFunction& function) = 0;
};

// The lister of each instruction set, and what they share.

std::unique_ptr<Lister> arm_lister(const ElfFile& program, const ElfFile* symtab);
std::unique_ptr<Lister> arm64_lister(const ElfFile& program, const ElfFile* symtab);
std::unique_ptr<Lister> powerpc_lister(const ElfFile& program, const ElfFile* symtab);
std::unique_ptr<Lister> x86_lister(const ElfFile& program);

// As much of the function as the file holds, up to Lister::largest_function.
inline ByteView function_bytes(const ElfFile& program, const ElfFunction& function) {
  const auto bytes = program.bytes_from(function.address);
  return bytes.first(
      static_cast<std::size_t>(std::min<std::uint64_t>({bytes.size(), function.size, Lister::largest_function})));
}

}  // namespace sonde
