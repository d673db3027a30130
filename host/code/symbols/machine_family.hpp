#pragma once

#include "host/code/symbols/elf_file.hpp"
#include "host/model/device.hpp"

namespace sonde {

// False if the file is for another kind of machine than the device.
bool could_run_on(const ElfFile& elf, const Device& device);

// How the names of the machines that run the file begin, such as "arm" or "x86". Empty if that is not known.
std::string_view arch_that_runs(const ElfFile& elf);

}  // namespace sonde
