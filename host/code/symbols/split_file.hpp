#pragma once

#include <map>
#include <memory>

#include "host/code/symbols/elf_file.hpp"

namespace sonde {

// A unit's share of a section in a package.
struct PackagePart {
  std::string_view section;  // As in ".debug_info.dwo".
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
};
using PackageIndex = std::map<std::uint64_t, std::vector<PackagePart>>;  // By the unit's ID.

// Reads .debug_cu_index, in GNU's version 2 or DWARF's version 5. It gives nothing at all if any of it is damaged.
PackageIndex read_package_index(ByteView index, std::endian order);

// The DWARF that -gsplit-dwarf kept out of a program: one unit's .dwo file, or a .dwp package of many.
class SplitFile {
 public:
  static bool is_one(const ElfFile& elf);

  // A file that is damaged, or is none, has no units.
  explicit SplitFile(ElfFile elf);

  bool is_package() const { return !package_.empty(); }
  // Whether the index of a package has the unit, which may yet be damaged.
  bool lists(std::uint64_t id) const { return package_.contains(id); }
  std::vector<std::uint64_t> unit_ids() const;
  // A .dwo file for that unit, with nothing compressed. Empty if the unit is not here.
  Bytes image_of(std::uint64_t id) const;

 private:
  Bytes image_from_package(const std::vector<PackagePart>& parts) const;

  ElfFile elf_;
  std::vector<Bytes> made_;  // The sections that were unpacked or joined.
  std::map<std::string, ByteView> sections_;
  PackageIndex package_;
};

}  // namespace sonde
