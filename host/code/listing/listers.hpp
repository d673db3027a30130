#pragma once

#include <algorithm>

#include "host/code/listing/lister.hpp"

// The lister of each instruction set, and what they share.
namespace sonde {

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
