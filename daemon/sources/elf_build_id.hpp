#pragma once

#include <sys/stat.h>

#include "common/abi/elf_layout.hpp"

namespace sonde {

// The GNU build ID among a run of ELF notes. Empty if there is none.
Bytes build_id_in_notes(ByteView notes, std::endian order, std::size_t alignment = 4);

// The same from an ELF file of either class and byte order.
Bytes elf_build_id(const ReadRange& read);
Bytes elf_build_id(const File& file);

// For a FileIdentity. It is never 0, and changes with anything that is done to the file.
std::uint64_t stamp_of(const struct stat& file);

}  // namespace sonde
