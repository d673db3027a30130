#pragma once

#include "host/code/symbols/elf_file.hpp"

namespace sonde {

// The program's PLT stubs, each named NAME@plt after the relocation of the slot that its instructions jump through.
// `functions` names the program's own ifuncs, whose relocations have no symbol.
std::vector<ElfFunction> plt_stubs(const ElfFile& program, const std::vector<ElfFunction>& functions);

}  // namespace sonde
