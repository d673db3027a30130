#pragma once

#include <map>
#include <string>

#include "common/abi/target.hpp"

namespace sonde {

using SectionsByName = std::map<std::string, ByteView>;

// An ELF file of just these sections, since libdw takes DWARF in no other form. They are few, and under 2 GiB in all.
Bytes elf_image(TargetAbi abi, const SectionsByName& sections);

}  // namespace sonde
