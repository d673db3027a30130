#pragma once

#include "host/code/symbols/elf_file.hpp"

namespace sonde {

// All that can name the code of one build. `program` holds its code and `symtab` its .symtab; either may be null, and
// they may be one file.
std::vector<ElfFunction> list_functions(const ElfFile* program, const ElfFile* symtab);

// The same for a kernel, whose assembly has many bare labels. kallsyms lists those too.
std::vector<ElfFunction> list_kernel_functions(const ElfFile& vmlinux);

}  // namespace sonde
