#pragma once

#include <bit>
#include <functional>

#include "common/base/file.hpp"

namespace sonde {

// The GNU build ID among a run of ELF notes. Empty if there is none.
Bytes build_id_in_notes(ByteView notes, std::endian order, std::size_t alignment = 4);

// Gives up to `size` bytes of a file.
using ReadRange = std::function<Bytes(std::uint64_t offset, std::size_t size)>;
// The same from an ELF file of either class and byte order, through its program headers.
Bytes elf_build_id(const ReadRange& read);
Bytes elf_build_id(const File& file);

}  // namespace sonde
