#pragma once

#include "host/listing/lister.hpp"

namespace sonde {

std::unique_ptr<Lister> x86_lister(const ElfFile& program);

}  // namespace sonde
