#pragma once

#include "host/code/symbols/elf_file.hpp"
#include "host/model/address_space.hpp"

namespace sonde {

// How far from its link-time addresses the kernel ran, modulo 2^64, given its map if the recording has one. Nothing if
// that leaves a doubt.
std::optional<std::uint64_t> kernel_offset(const ElfFile& vmlinux, const std::optional<Mapping>& map);

}  // namespace sonde
