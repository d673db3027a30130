#pragma once

#include <unordered_map>

#include "common/abi/enum_names.hpp"
#include "host/code/symbols/elf_file.hpp"
#include "host/model/maps.hpp"

// What a kernel's image tells besides its functions.
namespace sonde {

// How far from its link-time addresses the kernel ran, modulo 2^64, given its map if the recording has one. Nothing if
// that leaves a doubt.
std::optional<std::uint64_t> kernel_offset(const ElfFile& vmlinux, const std::optional<Mapping>& map);

// The enumerators of a vmlinux: from its BTF, or else from its DWARF, which is read once. Keeps the reference.
class KernelEnums {
 public:
  explicit KernelEnums(const ElfFile& vmlinux) : vmlinux_{vmlinux} {}

  // Without the names that it lacks, or to which it gives several values.
  EnumValues values_of(const EnumNames& names);

 private:
  using Table = std::unordered_map<std::string_view, std::optional<std::int64_t>>;
  Table read_dwarf() const;

  const ElfFile& vmlinux_;
  std::optional<Table> from_dwarf_;
};

}  // namespace sonde
