#pragma once

#include "host/listing/lister.hpp"

namespace sonde {

std::unique_ptr<Lister> arm64_lister(const ElfFile& program, const ElfFile* symtab);

}  // namespace sonde
