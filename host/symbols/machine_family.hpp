#pragma once

#include "host/model/device.hpp"
#include "host/symbols/elf_file.hpp"

namespace sonde {

// False if the file is for another kind of machine than the device.
bool could_run_on(const ElfFile& elf, const Device& device);

}  // namespace sonde
